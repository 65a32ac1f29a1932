"""The programs that run something else: shells, interpreters, and wrappers such as sudo and nohup."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import dropwhile, pairwise

from backtrail_ingest.logs.commands.arguments import Arguments, port_of
from backtrail_ingest.logs.commands.intent import PRELOAD, Command, Intent, Reader, Redirect, Use
from backtrail_ingest.logs.commands.network import remote, remote_of_url
from backtrail_ingest.logs.commands.shell import parse_script

SHELLS = "sh bash dash ash zsh ksh mksh rbash"

_ASSIGNMENT = re.compile(r"\w+=")
_CONTAINER_OPTIONS = (
    "e h l m p u v w env env-file hostname label memory publish user volume workdir name mount net network pid ipc uts "
    "userns cap-add cap-drop device entrypoint restart security-opt platform pull"
)
_SPACE = re.compile(r"\s")
# How one-line programs open a socket: `connect(("HOST",PORT))`, `fsockopen("HOST",PORT)`, `TCPSocket.new("HOST",PORT)`.
_SOCKET_CALL = re.compile(
    r"""(?:connect|fsockopen|TCPSocket\.\w+|create_connection)\(+\W?([\w.-]+\.\w+)\W?, ?\W?(\d+)"""
)
# How they fetch: `urlopen("URL")`, `file_get_contents("URL")`, `urlretrieve("URL","FILE")`, `getstore("URL","FILE")`.
_FETCH_CALL = re.compile(
    r"""(?:urlopen|urlretrieve|getstore|get|file_get_contents|open|copy)\(["']((?:https?|ftp)://[^"'\s]+)["']"""
    r"""(?:, ?["']([\w.-]*[/.][\w./-]+)["'])?"""
)
# Others give the two apart, as Perl's `$i="ADDRESS";$p=PORT` does.
_ENDPOINT = re.compile(r"(?<![\d.])(\d{1,3}(?:\.\d{1,3}){3})[^\d.]{1,12}(\d{2,5})\b")


def _script_text(words: Sequence[str]) -> str:
    """Returns the text after `-c`.

    Some logs join the arguments with spaces, so that a script comes apart into words. A first word with no space in it
    and others after it is such a script, since it could make no use of those as parameters.
    """
    if len(words) == 1 or _SPACE.search(words[0]):
        return words[0]
    return " ".join(f'"{word}"' if _SPACE.search(word) else word for word in words)


def _shell(words: Sequence[str]) -> Intent:
    arguments = Arguments(words, "o O rcfile init-file", in_order=True)
    if arguments.has("c"):
        commands = parse_script(_script_text(arguments.operands)) if arguments.operands else ()
        return Intent(commands=commands, runs_anything=not commands, good_exits=None)
    intent = Intent(runs_anything=True, good_exits=None)
    intent.add(Use.LOAD, ([] if arguments.has("s") else arguments.operands[:1]) or ["-"])
    intent.writes_output = intent.reads_input and arguments.has("i")
    return intent


@dataclass(frozen=True)
class Interpreter:
    """A program that runs the file that it names first, or else code from an option or from its input."""

    code: str  # the options that give the code, or a module, in place of a file
    valued: str = ""
    file: str = ""  # the option that may name the file

    def __call__(self, words: Sequence[str]) -> Intent:
        arguments = Arguments(words, f"{self.code} {self.valued} {self.file}", in_order=True)
        intent = Intent(runs_anything=True, good_exits=None)
        if arguments.has(self.code):
            code = " ".join(words)
            calls = _SOCKET_CALL.findall(code) or (_ENDPOINT.findall(code) if "connect" in code.lower() else [])
            intent.remotes = [found for host, port in calls for found in remote(host, port_of(port))]
            for url, saved in _FETCH_CALL.findall(code):
                intent.remotes += remote_of_url(url, sends=False, receives=True)
                intent.add(Use.WRITE, [saved or "-"])
        elif not arguments.has("v V h version help"):
            intent.add(Use.LOAD, arguments.values(self.file) or arguments.operands[:1] or ["-"])
        return intent


def _perl(words: Sequence[str]) -> Intent:
    """Reads perl, which with -i edits the files that follow its code."""
    intent = Interpreter("e E", "I M m F")(words)
    arguments = Arguments(words, "e E I M m F")
    if arguments.has("i") and arguments.has("e E"):
        intent.add(Use.READ, arguments.operands[-1:])
        intent.add(Use.WRITE, arguments.operands[-1:])
    return intent


def _java(words: Sequence[str]) -> Intent:
    intent = Intent(runs_anything=True, good_exits=None)
    intent.add(Use.LOAD, [path for option, path in pairwise(words) if option == "-jar"])
    return intent


@dataclass(frozen=True)
class Wrapper:
    """A program that runs the command in its arguments."""

    valued: str = ""
    skipped: int = 0  # the operands before the command, such as a time limit
    inert: str = ""  # the options with which it runs nothing
    detached: bool = False  # it asks a daemon to run the command

    def __call__(self, words: Sequence[str]) -> Intent:
        arguments = Arguments(words, self.valued, in_order=True)
        argv = tuple(dropwhile(_ASSIGNMENT.match, arguments.operands[self.skipped :]))
        settings = arguments.operands[: len(arguments.operands) - len(argv)]
        libraries = tuple(Redirect(word.removeprefix(PRELOAD)) for word in settings if word.startswith(PRELOAD))
        commands = [Command(argv, libraries, detached=self.detached)] if argv and not arguments.has(self.inert) else []
        return Intent(commands=commands, runs_anything=True, good_exits=None)


def _container_client(words: Sequence[str]) -> Intent:
    """Reads `docker run IMAGE COMMAND` and `docker exec CONTAINER COMMAND`."""
    verb, *rest = Arguments(words, "H c host context", in_order=True).operands or [""]
    return Wrapper(_CONTAINER_OPTIONS, skipped=1, detached=True)(rest) if verb in ("run", "exec") else Intent()


def _kubectl(words: Sequence[str]) -> Intent:
    return Wrapper(detached=True)(words[words.index("--") :]) if "--" in words else Intent()


def _launcher(words: Sequence[str]) -> Intent:
    """Reads a program whose children are known only by their own command lines."""
    return Intent(runs_anything=True, good_exits=None)


PROGRAMS: dict[str, Reader] = {
    SHELLS: _shell,
    "python pypy": Interpreter("c m", "W X"),
    "perl": _perl,
    "ruby": Interpreter("e", "I r"),
    "php": Interpreter("r S", "c d t", file="f"),
    "node nodejs": Interpreter("e p eval print", "r require"),
    "lua tclsh expect": Interpreter("e c", "l", file="f"),
    "java": _java,
    "sudo doas": Wrapper("C D g h p r R t T u U user group prompt chdir", inert="e l v V K edit list validate"),
    "pkexec": Wrapper("user"),
    "nohup setsid time unshare proxychains torsocks": Wrapper(),
    "env": Wrapper("u C unset chdir"),
    "nice ionice stdbuf": Wrapper("n c i o e adjustment"),
    "timeout": Wrapper("k s kill-after signal", skipped=1),
    "flock taskset chroot": Wrapper("w E timeout userspec", skipped=1),
    "nsenter": Wrapper("t S G target"),
    "sshpass": Wrapper("p f d P"),
    "strace ltrace": Wrapper("e o p s u"),
    "systemd-run": Wrapper("E p u M unit property uid gid description slice", detached=True),
    "docker podman nerdctl": _container_client,
    "kubectl": _kubectl,
    "su runuser script screen tmux": _launcher,
}
