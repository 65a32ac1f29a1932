"""The programs that pack and unpack files."""

from collections.abc import Sequence
from functools import partial
from posixpath import join

from backtrail_ingest.logs.commands.arguments import Arguments
from backtrail_ingest.logs.commands.intent import Intent, Reader, Use

_TAR_VALUED = "f C T X I b g file directory files-from exclude exclude-from owner group transform strip-components"


def _with_dashes(words: Sequence[str]) -> list[str]:
    """Rewrites tar's old form, in which the first word bundles the options and their values follow in order."""
    if not words or words[0].startswith("-"):
        return list(words)
    rest, options = iter(words[1:]), []
    for letter in words[0]:
        options += [f"-{letter}", next(rest, "")] if letter in _TAR_VALUED.split() else [f"-{letter}"]
    return [*options, *rest]


def _tar(words: Sequence[str]) -> Intent:
    arguments = Arguments(_with_dashes(words), _TAR_VALUED)
    intent = Intent(good_exits=None)  # it goes on past a file that it cannot read
    archive, folder = arguments.value("f file") or "-", arguments.value("C directory") or "."
    if arguments.has("c r u create append update"):
        members = [join(folder, operand) for operand in arguments.operands]
        intent.add(Use.READ, members + arguments.values("T files-from"), recursive=True)
        intent.add(Use.WRITE, [archive])
        intent.add(Use.UNLINK, members if arguments.has("remove-files") else [], recursive=True)
    elif arguments.has("x t extract get list"):
        intent.add(Use.READ, [archive])
        intent.writes_output = arguments.has("t O list to-stdout")
        intent.add(Use.UNPACK, [] if intent.writes_output else [folder])
    return intent


def _zip(words: Sequence[str]) -> Intent:
    arguments, intent = Arguments(list(words[: words.index("-x")] if "-x" in words else words), "P b n t"), Intent()
    if arguments.operands:
        archive, *members = arguments.operands
        has_suffix = "." in archive.rpartition("/")[2] or archive == "-"
        intent.add(Use.READ, members, recursive=arguments.has("r"))
        intent.add(Use.WRITE, [archive if has_suffix else f"{archive}.zip"])
    return intent


def _unzip(words: Sequence[str]) -> Intent:
    arguments = Arguments(words, "d P x")
    intent = Intent(writes_output=arguments.has("l p c t v"), good_exits=(0, 1))
    intent.add(Use.READ, arguments.operands[:1])
    intent.add(Use.UNPACK, [] if intent.writes_output or not arguments.operands else [arguments.value("d") or "."])
    return intent


def _seven_zip(words: Sequence[str]) -> Intent:
    intent, operands = Intent(good_exits=(0, 1)), [word for word in words if not word.startswith("-")]
    if operands[:1] in (["a"], ["u"]):
        intent.add(Use.READ, operands[2:], recursive=True)
        intent.add(Use.WRITE, operands[1:2])
    elif operands[:1] in (["x"], ["e"]):
        intent.add(Use.READ, operands[1:2])
        intent.add(Use.UNPACK, [next((word[2:] for word in words if word.startswith("-o")), ".")])
    return intent


def _compressor(suffix: str, words: Sequence[str], *, expands: bool = False) -> Intent:
    """Reads gzip and its like, which replace each file with one that has or lacks the suffix."""
    arguments, intent = Arguments(words, "S T o suffix threads"), Intent()
    files = [operand for operand in arguments.operands if operand != "-"]
    intent.add(Use.READ, files or ["-"])
    if not files or arguments.has("c l t stdout list test"):
        intent.add(Use.WRITE, arguments.values("o") or ["-"])
        return intent
    if expands or arguments.has("d decompress"):
        results = [path.removesuffix(suffix) for path in files if path.endswith(suffix)]
    else:
        results = [path + suffix for path in files]
    intent.add(Use.WRITE, arguments.values("o") or results)
    intent.add(Use.UNLINK, [] if arguments.has("k keep") or suffix == ".zst" else files)
    return intent


PROGRAMS: dict[str, Reader] = {
    "tar gtar bsdtar": _tar,
    "zip": _zip,
    "unzip": _unzip,
    "7z 7za 7zr 7zz rar unrar": _seven_zip,
    "gzip pigz": partial(_compressor, ".gz"),
    "gunzip": partial(_compressor, ".gz", expands=True),
    "bzip2": partial(_compressor, ".bz2"),
    "bunzip2": partial(_compressor, ".bz2", expands=True),
    "xz": partial(_compressor, ".xz"),
    "unxz": partial(_compressor, ".xz", expands=True),
    "zstd": partial(_compressor, ".zst"),
}
