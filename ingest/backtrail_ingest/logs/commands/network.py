"""The programs that fetch, send and connect."""

import re
from collections.abc import Sequence
from functools import partial
from itertools import dropwhile, pairwise
from posixpath import join
from urllib.parse import unquote, urlsplit

from backtrail_ingest.logs.commands.arguments import Arguments, port_of
from backtrail_ingest.logs.commands.files import openssl_files, placed
from backtrail_ingest.logs.commands.intent import Effect, Intent, Reader, Remote, Use, base_name

SSH_PORT = 22

_PORTS = {"http": 80, "https": 443, "ftp": 21, "ftps": 990, "tftp": 69, "git": 9418, "rsync": 873, "telnet": 23}
_PORTS |= dict.fromkeys(("ssh", "scp", "sftp"), SSH_PORT)
_HOST = re.compile(r"[A-Za-z0-9_:][A-Za-z0-9_.:-]{0,252}")
_REMOTE_PATH = re.compile(r"(?:[^/@:]+@)?(\[[^\]/]+\]|[^/@:]+):(.*)", re.DOTALL)
_SOCAT_ADDRESS = re.compile(r"(?i)(tcp|udp|openssl|ssl)[46]?(?:-connect)?:\[?([^\],]+)\]?:(\d+)(?:,.*)?")
_SOCAT_FILE = re.compile(r"(?i)(?:file|open|create|gopen):([^,]+).*")

_CURL_BODY = "d data data-binary data-ascii data-urlencode json"
_CURL_VALUED = (
    f"{_CURL_BODY} data-raw F form form-string T upload-file o output output-dir url K config A b c C D e E H m P Q r "
    "t u U w x X y Y z user-agent cookie cookie-jar continue-at dump-header referer cert key cacert capath header "
    "max-time range user proxy-user write-out proxy request connect-timeout retry retry-delay retry-max-time resolve "
    "connect-to interface limit-rate max-redirs noproxy proto socks4 socks5 socks5-hostname unix-socket"
)
_WGET_VALUED = (
    "O P o a i e t T w U B Q l A R D I X Y n output-document directory-prefix output-file append-output input-file "
    "execute tries timeout wait user-agent header user password http-user http-password post-data post-file body-data "
    "body-file method referer limit-rate load-cookies save-cookies ca-certificate bind-address"
)
_CLOUD_VALUED = "config profile region endpoint-url include exclude transfers bwlimit max-age acl storage-class"
_CLOUD_VERBS = ("cp", "mv", "sync", "rsync", "copy", "copyto", "move", "moveto")
_CLOUD_PATH = re.compile(r"(?:s3|gs)://([\w.-]+)|([\w.-]+):")
_SSH_VALUED = "B b c D E e F I i J L l m O o P p Q R S W w"


def remote(host: str, port: int | None, *, sends: bool = True, receives: bool = True) -> list[Remote]:
    """Returns the connection to a host, or none if the word cannot be a host's name or address."""
    return [Remote(host.lower(), port, sends, receives)] if _HOST.fullmatch(host) else []


def remote_of_url(url: str, *, sends: bool, receives: bool) -> list[Remote]:
    try:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        host, port = parts.hostname or "", parts.port or _PORTS.get(parts.scheme)
    except ValueError:
        return []
    # A bare word is more often a piece of a header that the log has split than a host.
    is_host = "://" in url or "." in host or host == "localhost"
    return remote(host, port, sends=sends, receives=receives) if is_host and parts.scheme != "file" else []


def _urls(words: list[str]) -> list[str]:
    return [word for word in words if "://" in word] or words


def _file_name(url: str) -> str:
    """Returns the last part of a URL's path, with any query."""
    return url.partition("#")[0].split("://", 1)[-1].partition("/")[2].rpartition("/")[2]


def _uploads(arguments: Arguments) -> list[str]:
    """Returns the files that curl sends: those after `@` in a body or form, and those of -T."""
    bodies = [value[1:] for value in arguments.values(_CURL_BODY) if value.startswith("@")]
    fields = [value.partition("=")[2] for value in arguments.values("F form")]
    forms = [field[1:].partition(";")[0].strip('"') for field in fields if field.startswith(("@", "<"))]
    return bodies + forms + arguments.values("T upload-file")


def _curl(words: Sequence[str]) -> Intent:
    arguments, intent = Arguments(words, _CURL_VALUED), Intent()
    urls, uploads = _urls(arguments.operands + arguments.values("url")), _uploads(arguments)
    saved = arguments.values("o output")
    if arguments.has("O remote-name remote-name-all"):
        saved += filter(None, (_file_name(url.partition("?")[0]) for url in urls))
    sends = bool(uploads) or arguments.has(f"{_CURL_BODY} data-raw F form form-string")
    receives = not uploads or any(path != "/dev/null" for path in saved)
    intent.add(Use.READ, arguments.values("K config"))
    intent.add(Use.READ, uploads + [url.removeprefix("file://") for url in urls if url.startswith("file://")])
    if urls and not arguments.has("unix-socket"):
        intent.remotes = [found for url in urls for found in remote_of_url(url, sends=sends, receives=receives)]
    folder = arguments.value("output-dir") or ""
    intent.add(Use.WRITE, [join(folder, path) for path in saved if urls] or ["-"])
    return intent


def _wget(words: Sequence[str]) -> Intent:
    arguments, intent = Arguments(words, _WGET_VALUED), Intent()
    uploads, document = arguments.values("post-file body-file"), arguments.value("O output-document")
    sends = bool(uploads) or arguments.has("post-data body-data")
    intent.add(Use.READ, uploads + arguments.values("i input-file"))
    for url in _urls(arguments.operands):
        remotes = remote_of_url(url, sends=sends, receives=not uploads or document not in (None, "/dev/null"))
        intent.remotes += remotes
        if remotes and not arguments.has("spider") and (document or not uploads):
            folder = arguments.value("P directory-prefix") or ""
            intent.add(Use.WRITE, [document or join(folder, unquote(_file_name(url)) or "index.html")])
    return intent


def _tftp(words: Sequence[str]) -> Intent:
    """Reads BusyBox's `tftp -g -r NAME HOST`, and `tftp HOST -c get NAME`."""
    arguments, intent = Arguments(words, "l r c b m"), Intent()
    if arguments.operands:
        host, *rest = arguments.operands
        puts = arguments.has("p") or arguments.value("c") == "put"
        name = arguments.value("l") or base_name(arguments.value("r") or (rest[-1] if rest else ""))
        found = remote(host, _PORTS["tftp"], sends=puts, receives=not puts)
        intent.remotes = [connection._replace(protocol="udp") for connection in found]
        intent.add(Use.READ if puts else Use.WRITE, [name])
    return intent


def _ftp_file(words: Sequence[str], *, puts: bool) -> Intent:
    """Reads BusyBox's `ftpget HOST LOCAL REMOTE` and `ftpput HOST REMOTE LOCAL`."""
    arguments = Arguments(words, "u p P")
    host, *names = arguments.operands or [""]
    intent = Intent(remotes=remote(host, arguments.port("P") or _PORTS["ftp"], sends=puts, receives=not puts))
    intent.add(Use.READ if puts else Use.WRITE, names[-1:] if puts else names[:1])
    return intent


def _downloader(words: Sequence[str]) -> Intent:
    """Reads `aria2c -o FILE URL` and `lwp-download URL FILE`."""
    arguments, intent = Arguments(words, "o d x s out dir"), Intent()
    if urls := [word for word in arguments.operands if "://" in word]:
        named = [word for word in arguments.operands if word not in urls] or [_file_name(urls[0])]
        intent.remotes = remote_of_url(urls[0], sends=False, receives=True)
        intent.add(Use.WRITE, [join(arguments.value("d dir") or "", arguments.value("o out") or named[0])])
    return intent


def _session(port: int, words: Sequence[str]) -> Intent:
    """Reads sftp and ftp, whose files are named at their own prompt."""
    arguments = Arguments(words, "b B c D F i J l o P R s S")
    destination = (arguments.operands or [""])[0]
    if "://" in destination:
        return Intent(remotes=remote_of_url(destination, sends=True, receives=True), reads_input=True)
    ends = remote(destination.rpartition("@")[2].partition(":")[0], arguments.port("P") or port)
    return Intent(remotes=[end._replace(through_ssh=port == SSH_PORT) for end in ends], reads_input=True)


def _cloud_copy(words: Sequence[str]) -> Intent:
    """Reads `aws s3 cp`, `gsutil cp` and `rclone copy`. The peer is named by its bucket, or by rclone's name for it."""
    arguments, intent = Arguments(words, _CLOUD_VALUED), Intent()
    verb, *paths = list(dropwhile(lambda word: word not in _CLOUD_VERBS, arguments.operands)) or [""]
    if len(paths) != 2:
        return intent
    source, target = map(_CLOUD_PATH.match, paths)
    recursive = verb in ("copy", "move", "sync", "rsync") or arguments.has("r R recursive")
    if target and not source:
        intent.remotes = remote(target[1] or target[2], _PORTS["https"], receives=False)
        intent.add(Use.READ, paths[:1], recursive=recursive)
    elif source and not target:
        intent.remotes = remote(source[1] or source[2], _PORTS["https"], sends=False)
        name = paths[0][source.end() :]
        intent.effects.append(placed(Use.WRITE, name, paths[1], is_folder=False, recursive=recursive))
    return intent


def _netcat(words: Sequence[str]) -> Intent:
    arguments = Arguments(words, "c e i I m M O p P q s T w W x X exec sh-exec wait source-port proxy")
    intent = Intent(reads_input=True, writes_output=True, runs_anything=True, good_exits=None)
    if len(arguments.operands) >= 2 and not arguments.has("l U listen unixsock"):
        talks, protocol = not arguments.has("z"), "udp" if arguments.has("u udp") else "tcp"
        host, port = arguments.operands[0], port_of(arguments.operands[1])
        found = remote(host, port, sends=talks, receives=talks) if port else []
        intent.remotes = [connection._replace(protocol=protocol) for connection in found]
    return intent


def _telnet(words: Sequence[str]) -> Intent:
    host, port, *_ = [*Arguments(words, "b e l n").operands, "", ""]
    return Intent(remotes=remote(host, port_of(port) or _PORTS["telnet"]), reads_input=True, writes_output=True)


def _socat(words: Sequence[str]) -> Intent:
    """Reads socat's two addresses. With -u, data flows only from the first to the second."""
    addresses, one_way = [word for word in words if word == "-" or not word.startswith("-")], "-u" in words
    intent = Intent(reads_input="-" in addresses, writes_output="-" in addresses, runs_anything=True, good_exits=None)
    for position, address in enumerate(addresses):
        if found := _SOCAT_ADDRESS.fullmatch(address):
            ends = remote(
                found[2], port_of(found[3]), sends=not one_way or position > 0, receives=not one_way or not position
            )
            intent.remotes += [end._replace(protocol="udp" if found[1].lower() == "udp" else "tcp") for end in ends]
        elif found := _SOCAT_FILE.fullmatch(address):
            intent.add(Use.WRITE if position and one_way else Use.READ, [found[1]])
    return intent


def _ssh_port(arguments: Arguments, option: str) -> int:
    settings = [value.lower().replace("=", " ").split() for value in arguments.values("o")]
    named = next((port_of(setting[1]) for setting in settings if len(setting) == 2 and setting[0] == "port"), None)
    return arguments.port(option) or named or SSH_PORT


def _ssh(words: Sequence[str]) -> Intent:
    arguments = Arguments(words, _SSH_VALUED, in_order=True)
    intent = Intent(reads_input=True, writes_output=True, good_exits=tuple(range(255)))  # 255 is ssh's own failure
    if not arguments.operands or arguments.has("G V O Q"):
        return intent
    destination, *rest = arguments.operands
    arguments.options += Arguments(rest, _SSH_VALUED, in_order=True).options  # options may follow the host
    if jump := arguments.value("J"):
        destination = "ssh://" + jump.partition(",")[0]
    if destination.startswith("ssh://"):
        intent.remotes = remote_of_url(destination, sends=True, receives=True)
    else:
        intent.remotes = remote(destination.rpartition("@")[2], _ssh_port(arguments, "p"))
    intent.add(Use.READ, arguments.values("i"))
    return intent


def _remote_copy(operands: list[str], port: int, *, recursive: bool) -> Intent:
    """Reads the `SOURCE... TARGET` of scp and rsync, each of which may be `HOST:PATH`."""
    intent = Intent()
    *sources, target = operands or [""]
    outward = _far_end(target, port, sends=True) if sources else None
    intent.remotes += outward[0] if outward else []
    for source in sources:
        inward = _far_end(source, port, sends=False)
        if inward:
            intent.remotes += inward[0]
        else:
            intent.add(Use.READ, [source], recursive=recursive)
        if not outward:
            name = inward[1] if inward else source
            intent.effects.append(placed(Use.WRITE, name, target, is_folder=len(sources) > 1, recursive=recursive))
    return intent


def _far_end(operand: str, port: int, *, sends: bool) -> tuple[list[Remote], str] | None:
    """Returns the connection and the path that an operand names, or None if it is a local path."""
    if "://" in operand:
        return remote_of_url(operand, sends=sends, receives=not sends), operand
    found = _REMOTE_PATH.fullmatch(operand)
    if not found:
        return None
    to_daemon = found[2].startswith(":")
    ends = remote(found[1].strip("[]"), _PORTS["rsync"] if to_daemon else port, sends=sends, receives=not sends)
    return [end._replace(through_ssh=not to_daemon) for end in ends], found[2]


def _scp(words: Sequence[str]) -> Intent:
    arguments = Arguments(words, "c D F i J l o P S X")
    if arguments.has("t f"):  # the end that sshd starts, to receive a file or to send one
        intent = Intent(reads_input=True, writes_output=True)
        intent.add(Use.READ if arguments.has("f") else Use.UNPACK, arguments.operands, recursive=arguments.has("r"))
        if arguments.has("t") and not arguments.has("d"):
            intent.effects += [Effect(Use.WRITE, path, member="") for path in arguments.operands]
        return intent
    return _remote_copy(arguments.operands, _ssh_port(arguments, "P"), recursive=arguments.has("r"))


def _rsync(words: Sequence[str]) -> Intent:
    arguments = Arguments(
        words, "e f B T M rsh exclude include filter exclude-from files-from port bwlimit chmod chown"
    )
    if arguments.has("server n dry-run"):
        return Intent()
    port = _ssh_port(Arguments((arguments.value("e rsh") or "").split(), _SSH_VALUED), "p")
    intent = _remote_copy(arguments.operands, port, recursive=arguments.has("a r archive recursive"))
    intent.good_exits = (0, 23, 24)  # some of the files were copied
    return intent


def _database_client(port_option: str, port: int, words: Sequence[str]) -> Intent:
    arguments = Arguments(words, f"h host port {port_option}")
    remotes = remote(arguments.value("h host") or "", arguments.port(f"{port_option} port") or port)
    return Intent(remotes=remotes, writes_output=True)


def _database_dump(port_option: str, port: int, file_option: str, words: Sequence[str]) -> Intent:
    intent = _database_client(port_option, port, words)
    intent.add(Use.WRITE, Arguments(words, f"h u U P p d {file_option}").values(file_option))
    return intent


def _scanner(words: Sequence[str]) -> Intent:
    intent = Intent(writes_output=True)
    intent.add(Use.WRITE, [path for option, path in pairwise(words) if option in ("-oN", "-oX", "-oG", "-oL", "-oJ")])
    return intent


def _openssl(words: Sequence[str]) -> Intent:
    if not words or words[0] != "s_client":
        return openssl_files(words)
    host, _, port = dict(pairwise(words)).get("-connect", "").rpartition(":")
    return Intent(remotes=remote(host.strip("[]"), port_of(port)), reads_input=True, writes_output=True)


def _sniffer(words: Sequence[str]) -> Intent:
    intent = Intent(writes_output=True, good_exits=None)
    intent.add(Use.WRITE, Arguments(words, "c i s w").values("w"))
    return intent


def _git(words: Sequence[str]) -> Intent:
    arguments, intent = Arguments(words, "b c C o branch depth origin"), Intent()
    if arguments.operands[:1] == ["clone"] and len(arguments.operands) > 1:
        url, *named = arguments.operands[1:]
        far_end = _far_end(url, SSH_PORT, sends=False)
        intent.remotes = far_end[0] if far_end else []
        intent.add(Use.WRITE, named[:1] or [base_name(url.rpartition(":")[2]).removesuffix(".git")], recursive=True)
    return intent


PROGRAMS: dict[str, Reader] = {
    "curl": _curl,
    "wget": _wget,
    "tftp": _tftp,
    "nc ncat netcat": _netcat,
    "telnet": _telnet,
    "socat": _socat,
    "ssh": _ssh,
    "scp": _scp,
    "rsync": _rsync,
    "git": _git,
    "ftpget": partial(_ftp_file, puts=False),
    "ftpput": partial(_ftp_file, puts=True),
    "aria2c axel lwp-download": _downloader,
    "sftp": partial(_session, SSH_PORT),
    "ftp lftp": partial(_session, _PORTS["ftp"]),
    "aws gsutil rclone": _cloud_copy,
    "openssl": _openssl,
    "tcpdump tshark dumpcap": _sniffer,
    "nmap masscan": _scanner,
    "mysql mariadb": partial(_database_client, "P", 3306),
    "mysqldump mariadb-dump": partial(_database_dump, "P", 3306, "r result-file"),
    "psql": partial(_database_client, "p", 5432),
    "pg_dump pg_dumpall": partial(_database_dump, "p", 5432, "f file"),
    "redis-cli": partial(_database_client, "p", 6379),
}
