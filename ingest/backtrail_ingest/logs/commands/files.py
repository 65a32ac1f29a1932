"""The programs that read, write, copy, move and delete files."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise, takewhile

from backtrail_ingest.logs.commands.arguments import Arguments
from backtrail_ingest.logs.commands.intent import Effect, Intent, Reader, Use, base_name

_RECURSIVE = "r R recursive"
_PLAIN_PATH = re.compile(r"[\w./@+~-]*\w")
_MODE = re.compile(r"[0-7]{1,4}")
_REMOVED_PERMISSIONS = re.compile(r"-[rwxXst]+")


@dataclass(frozen=True)
class Filter:
    """A program that reads the files that it names, or else its input, and prints."""

    valued: str = ""  # the options that take a value
    inputs: str = ""  # those whose value is a file that it reads
    outputs: str = ""  # those whose value is a file that it writes

    def __call__(self, words: Sequence[str]) -> Intent:
        arguments = Arguments(words, f"{self.valued} {self.inputs} {self.outputs}")
        intent = Intent()
        files = [operand for operand in arguments.operands if not operand.startswith("+")]
        intent.add(Use.READ, (files or ["-"]) + arguments.values(self.inputs))
        intent.add(Use.WRITE, arguments.values(self.outputs) or ["-"])
        return intent


@dataclass(frozen=True)
class Changer:
    """A program that does one thing to each file that it names."""

    use: Use
    valued: str = ""
    skipped: int = 0  # the operands before the files, such as an owner

    def __call__(self, words: Sequence[str]) -> Intent:
        arguments, intent = Arguments(words, self.valued), Intent()
        skipped = 0 if arguments.has("reference") else self.skipped
        intent.add(self.use, arguments.operands[skipped:], recursive=arguments.has(_RECURSIVE))
        return intent


def _after_script(arguments: Arguments, script_options: str) -> list[str]:
    """Returns the files after a pattern or script, which may have been split in a log that joins arguments."""
    operands = arguments.operands[0 if arguments.has(script_options) else 1 :]
    return list(takewhile(_PLAIN_PATH.fullmatch, reversed(operands)))[::-1]


def _grep(words: Sequence[str]) -> Intent:
    arguments = Arguments(words, "e f m A B C d D regexp file max-count include exclude exclude-dir")
    intent = Intent(writes_output=True, good_exits=(0, 1))
    intent.add(Use.READ, _after_script(arguments, "e f regexp file") or ["-"], recursive=arguments.has(_RECURSIVE))
    return intent


def _awk(words: Sequence[str]) -> Intent:
    arguments, intent = Arguments(words, "F v f"), Intent(writes_output=True)
    intent.add(Use.LOAD, arguments.values("f"))
    intent.add(Use.READ, _after_script(arguments, "f") or ["-"])
    return intent


def _sed(words: Sequence[str]) -> Intent:
    # The suffix of -i is attached to it, and must not be read as more options.
    arguments = Arguments(["-i" if word.startswith("-i") else word for word in words], "e f l expression file")
    files, intent = _after_script(arguments, "e f expression file"), Intent()
    intent.add(Use.READ, (files or ["-"]) + arguments.values("f file"))
    intent.add(Use.WRITE, files if arguments.has("i in-place") else ["-"])
    return intent


def _editor(words: Sequence[str]) -> Intent:
    arguments, intent = Arguments(words, "c S u T t cmd"), Intent(exit_confirms=False)
    files = [operand for operand in arguments.operands if not operand.startswith("+")]
    intent.add(Use.READ, files)
    intent.add(Use.WRITE, [] if arguments.has("R M view") else files)
    return intent


def _tee(words: Sequence[str]) -> Intent:
    intent = Intent(reads_input=True, writes_output=True)
    intent.add(Use.WRITE, Arguments(words).operands)
    return intent


def _dd(words: Sequence[str]) -> Intent:
    operands, intent = {key: value for key, _, value in (word.partition("=") for word in words)}, Intent()
    intent.add(Use.READ, [operands.get("if", "-")])
    intent.add(Use.WRITE, [operands.get("of", "-")])
    return intent


def _input_then_output(valued: str, words: Sequence[str]) -> Intent:
    operands, intent = Arguments(words, valued).operands, Intent()
    intent.add(Use.READ, operands[:1] or ["-"])
    intent.add(Use.WRITE, operands[1:2] or ["-"])
    return intent


def _split(words: Sequence[str]) -> Intent:
    """Reads split, whose first piece is named by the prefix. How many follow depends on the file."""
    arguments, intent = Arguments(words, "a b C l n t bytes lines number suffix-length"), Intent()
    source, prefix = [*arguments.operands, "x"][:2] if arguments.operands else ("-", "x")
    first = ("0" if arguments.has("d numeric-suffixes") else "a") * min(arguments.port("a suffix-length") or 2, 16)
    intent.add(Use.READ, [source])
    intent.add(Use.WRITE, [prefix + first + (arguments.value("additional-suffix") or "")])
    return intent


def _shred(words: Sequence[str]) -> Intent:
    arguments, intent = Arguments(words, "n s iterations size"), Intent()
    intent.add(Use.WRITE, arguments.operands)
    intent.add(Use.UNLINK, arguments.operands if arguments.has("u remove") else [])
    return intent


def _chmod(words: Sequence[str]) -> Intent:
    arguments, intent = Arguments(["a" + w if _REMOVED_PERMISSIONS.fullmatch(w) else w for w in words]), Intent()
    mode, *files = ([""] if arguments.has("reference") else []) + arguments.operands or [""]
    detail = mode.zfill(4) if _MODE.fullmatch(mode) else mode
    intent.add(Use.CHMOD, files, recursive=arguments.has("R recursive"), detail=detail)
    return intent


def _chattr(words: Sequence[str]) -> Intent:
    intent = Intent()
    flags = " ".join(word for word in words if word.startswith(("+", "-", "=")))
    intent.add(Use.SETXATTR, [word for word in words if not word.startswith(("+", "-", "="))], detail=flags)
    return intent


def placed(use: Use, source: str, target: str, *, is_folder: bool, recursive: bool = False) -> Effect:
    """Returns the effect on the target of copying, moving or linking `source`. The target may be a folder."""
    old = source if use in (Use.RENAME, Use.LINK) else None
    if is_folder:
        return Effect(use, f"{target}/{base_name(source)}", old, recursive=recursive)
    return Effect(use, target, old, base_name(source), recursive)


def _transfer(use: Use, arguments: Arguments) -> Intent:
    """Reads `SOURCE TARGET`, `SOURCE... FOLDER` or `-t FOLDER SOURCE...`."""
    intent, folder = Intent(), arguments.value("t target-directory")
    *sources, target = arguments.operands + ([folder] if folder else []) or [""]
    recursive = use is Use.WRITE and arguments.has(f"{_RECURSIVE} a archive")
    if use is Use.WRITE:
        intent.add(Use.READ, sources, recursive=recursive)
    is_folder = bool(folder) or len(sources) > 1
    intent.effects += [placed(use, source, target, is_folder=is_folder, recursive=recursive) for source in sources]
    return intent


def _cp(words: Sequence[str]) -> Intent:
    return _transfer(Use.WRITE, Arguments(words, "t S target-directory suffix"))


def _mv(words: Sequence[str]) -> Intent:
    return _transfer(Use.RENAME, Arguments(words, "t S target-directory suffix"))


def _ln(words: Sequence[str]) -> Intent:
    arguments = Arguments(words, "t S target-directory suffix")
    if len(arguments.operands) == 1 and not arguments.has("t target-directory"):
        arguments.operands.append(".")
    return _transfer(Use.CREATE if arguments.has("s symbolic") else Use.LINK, arguments)


def _install(words: Sequence[str]) -> Intent:
    arguments = Arguments(words, "t S m o g target-directory suffix mode owner group")
    if arguments.has("d directory"):
        return Intent([Effect(Use.CREATE, folder) for folder in arguments.operands])
    intent, mode = _transfer(Use.WRITE, arguments), arguments.value("m mode")
    if mode:
        written = [effect for effect in intent.effects if effect.use is Use.WRITE]
        detail = mode.zfill(4) if _MODE.fullmatch(mode) else mode
        intent.effects += [effect._replace(use=Use.CHMOD, detail=detail) for effect in written]
    return intent


def _touch(words: Sequence[str]) -> Intent:
    arguments, intent = Arguments(words, "d r t date reference"), Intent()
    if arguments.has("d r t date reference"):
        intent.add(Use.SETXATTR, arguments.operands, detail="times")
    else:
        intent.add(Use.CREATE, arguments.operands)
    return intent


def _mknod(words: Sequence[str]) -> Intent:
    return Intent([Effect(Use.CREATE, path) for path in Arguments(words, "m mode").operands[:1]])


def _compiler(words: Sequence[str]) -> Intent:
    # Most of a compiler's options are whole words after one dash.
    kept = [word for word in words if not word.startswith("-") or len(word) == 2 or word.startswith("-o")]
    arguments = Arguments(kept, "o I L l D U x T")
    intent = Intent()
    intent.add(Use.READ, arguments.operands)
    if arguments.operands and (arguments.has("o") or not arguments.has("c S E")):
        intent.add(Use.WRITE, [arguments.value("o") or "a.out"])
    return intent


def _compiler_stage(words: Sequence[str]) -> Intent:
    """Reads what a compiler starts for each source. Its name is no version of `cc`, and it makes no program."""
    intent = Intent(writes_output=True)
    intent.add(Use.READ, [word for word in words if word.endswith((".c", ".cc", ".cpp"))][:1])
    return intent


def openssl_files(words: Sequence[str]) -> Intent:
    """Reads openssl's options, which are whole words after one dash."""
    values, intent = dict(pairwise(words)), Intent()
    is_filter = bool(words) and words[0].startswith(("enc", "base64", "aes", "des"))
    intent.add(Use.READ, [values["-in"]] if "-in" in values else ["-"] * is_filter)
    intent.add(Use.WRITE, [values[name] for name in ("-out", "-keyout") if name in values] or ["-"])
    return intent


def _gpg(words: Sequence[str]) -> Intent:
    arguments, intent = (
        Arguments(words, "o r u output recipient passphrase cipher-algo homedir pinentry-mode"),
        Intent(),
    )
    encrypts = arguments.has("c e symmetric encrypt")
    if encrypts or arguments.has("d decrypt dearmor"):
        beside = [f"{path}.{'asc' if arguments.has('a armor') else 'gpg'}" for path in arguments.operands if encrypts]
        intent.add(Use.READ, arguments.operands or ["-"])
        intent.add(Use.WRITE, arguments.values("o output") or beside or ["-"])
    return intent


def _sqlite(words: Sequence[str]) -> Intent:
    operands = [word for before, word in pairwise(["", *words]) if before != "-cmd" and not word.startswith(("-", "."))]
    intent = Intent(writes_output=True)
    intent.add(Use.READ, filter(_PLAIN_PATH.fullmatch, operands[:1]))
    return intent


def _printer(words: Sequence[str]) -> Intent:
    return Intent(writes_output=True)


def _input_only(words: Sequence[str]) -> Intent:
    return Intent(reads_input=True, writes_output=True)


PROGRAMS: dict[str, Reader] = {
    "cat tac rev zcat bzcat xzcat zstdcat wc md5sum sha1sum sha256sum sha512sum unshadow": Filter(),
    "less more view nl": Filter("n p"),
    "head tail": Filter("n c s lines bytes pid"),
    "base64 base32": Filter("w wrap"),
    "cut paste": Filter("b c d f bytes characters delimiter fields"),
    "od hexdump strings": Filter("A j N t n s e"),
    "sort": Filter("k t S T key", outputs="o output"),
    "diff cmp": Filter("U C x I"),
    "uniq": partial(_input_then_output, "f s w"),
    "xxd": partial(_input_then_output, "c g l o s"),
    "sqlite3": _sqlite,
    "tr": _input_only,
    "grep egrep fgrep zgrep": _grep,
    "awk gawk mawk nawk": _awk,
    "sed": _sed,
    "vi vim nvim nano pico emacs ed ex joe mcedit sudoedit": _editor,
    "tee": _tee,
    "dd": _dd,
    "cp": _cp,
    "mv": _mv,
    "ln": _ln,
    "install": _install,
    "rm rmdir unlink": Changer(Use.UNLINK),
    "shred": _shred,
    "split": _split,
    "truncate": Changer(Use.TRUNCATE, "s r size"),
    "touch": _touch,
    "mkdir mkfifo": Changer(Use.CREATE, "m mode"),
    "mknod": _mknod,
    "chmod": _chmod,
    "chown chgrp": Changer(Use.CHOWN, skipped=1),
    "chattr": _chattr,
    "setcap": Changer(Use.SETXATTR, "n", skipped=1),
    "setfacl setfattr": Changer(Use.SETXATTR, "m x n v modify"),
    "gcc cc g++ c++ clang clang++ tcc": _compiler,
    "cc1 cc1plus": _compiler_stage,
    "gpg": _gpg,
    "echo printf id whoami uname hostname ls ps ss netstat ip ifconfig w who last find date df du getent": _printer,
    "sleep true false test [ basename dirname readlink stat which pwd tty dircolors": _printer,
}
