"""Changes to a run's evidence that must not change what Backtrail concludes from it."""

import lzma
import re
from hashlib import blake2b
from posixpath import basename

from msgspec.structs import replace

from backtrail_ingest.stream.events import Batch, Description, Naming
from backtrail_ingest.stream.frames import encode_frame
from bench.stories.runs import read_batches

DISGUISES = (
    *("/var/log/{}.log", "/var/log/nginx/{}.log.1", "/usr/lib/x86_64-linux-gnu/lib{}.so.1", "/var/cache/{}.cache"),
    *("/usr/share/locale/{}.mo", "/run/{}.pid", "/var/lib/dpkg/{}.lock", "/etc/{}.conf", "/usr/sbin/{}", "/tmp/{}"),
)

_IN_HEX = r"( (?:a\d+|cmd|proctitle)=)((?:[0-9A-F]{2})+)(?![0-9a-f])"


def renameable(paths, logs):
    """Leaves out the paths that these audit logs' command lines give only by a relative name, and their namesakes."""
    lines = (line for log in logs for line in lzma.decompress(log.read_bytes()).decode().split("\n"))
    commands = "\n".join(line for line in lines if "type=EXECVE" in line)
    commands = re.sub(_IN_HEX, lambda m: " " + bytes.fromhex(m[2]).decode("latin-1"), commands)
    relative = {basename(path) for path in paths if path not in commands and basename(path) in commands}
    return {path for path in paths if basename(path) not in relative}


def _disguise(path, random):
    disguise = random.choice(DISGUISES)
    return disguise + ".zip" if path.endswith(".zip") and "." not in disguise else disguise  # zip would add that


class Renaming:
    """Gives each of the paths a name under which systems keep harmless files."""

    def __init__(self, paths, random):
        self._names = {path: _disguise(path, random).format(f"sys{n}") for n, path in enumerate(sorted(paths))}
        self._pattern = re.compile("|".join(map(re.escape, sorted(paths, key=len, reverse=True))))

    def __call__(self, text):
        return self._pattern.sub(lambda found: self._names[found[0]], text)

    def copy(self, path, folder):
        """Writes a recording or an audit log anew, with the new names in paths and command lines alike."""
        if path.suffix == ".btr":
            batches = read_batches(path)
            return _write(
                folder / path.name, [Batch(b.envelope, b.objects, [*map(self._event, b.events)]) for b in batches]
            )
        log = self(lzma.decompress(path.read_bytes()).decode())
        lines = (
            line if "type=SYSCALL" in line else re.sub(_IN_HEX, lambda m: m[1] + self._hex(m[2]), line)
            for line in log.split("\n")
        )
        (copy := folder / path.stem).write_text("\n".join(lines))
        return copy

    def _hex(self, digits):
        return self._bytes(bytes.fromhex(digits)).hex().upper()

    def _bytes(self, text):
        return text and self(text.decode("latin-1")).encode("latin-1")

    def _event(self, event):
        if isinstance(event, Naming):
            return replace(event, path=self._bytes(event.path))
        if isinstance(event, Description) and (facts := event.facts).exe:
            argv = facts.argv and [*map(self._bytes, facts.argv)]
            return replace(event, facts=replace(facts, exe=self._bytes(facts.exe), argv=argv))
        return event


def unrelated_work(work, story, folder):
    """Writes a recording of ordinary work as if it had run on the story's host meanwhile, with the same programs."""
    batches, model = read_batches(work), read_batches(story)[0].envelope
    shift = model.base - batches[0].envelope.base
    installed = {
        batch.objects[event.object]
        for batch in batches
        for event in batch.events
        if isinstance(event, Naming) and event.path.startswith((b"/usr/bin/", b"/usr/lib/"))
    }

    def apart(thing):
        key = blake2b(thing.key, digest_size=16).digest()
        return thing if thing in installed else replace(thing, key=key, pid=thing.pid and thing.pid + 100_000)

    def moved(batch):
        old = batch.envelope
        same = {name: getattr(model, name) for name in ("host", "boot", "name", "utc_offset")}
        envelope = replace(old, base=old.base + shift, until=old.until + shift, **same)
        return Batch(envelope, [*map(apart, batch.objects)], [_elsewhere(event, shift) for event in batch.events])

    return _write(folder / "unrelated.btr", map(moved, batches))


def _elsewhere(event, shift):
    """Moves an event of unrelated work in time, and to names and peers that the story does not use."""
    if isinstance(event, Naming) and not event.path.startswith(b"/usr/"):
        return replace(event, path=re.sub(rb"[^/]+$", rb"other-\g<0>", event.path))
    if not isinstance(event, Description):
        return event
    facts = event.facts
    changes = {name: time + shift for name in ("started", "ended") if (time := getattr(facts, name))}
    if facts.remote_ip:
        changes["remote_ip"] = re.sub(r"^\d+\.\d+", "100.64", facts.remote_ip)
    if facts.session:
        changes["session"] = facts.session + 100_000
    return replace(event, facts=replace(facts, **changes))


def _write(path, batches):
    path.write_bytes(b"".join(map(encode_frame, batches)))
    return path
