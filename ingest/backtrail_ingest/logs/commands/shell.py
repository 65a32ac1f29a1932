"""Parses a shell script into its simple commands, each with its redirections, pipes and working directory."""

import re
from base64 import b64decode
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import count

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from backtrail_ingest.logs.commands.arguments import Arguments, port_of
from backtrail_ingest.logs.commands.intent import (
    PRELOAD,
    UNKNOWN,
    Command,
    Guard,
    Pipe,
    Redirect,
    Remote,
    Stream,
    base_name,
    within,
)
from backtrail_ingest.logs.commands.network import remote
from backtrail_ingest.logs.commands.words import TooLongError, Words

MAX_SCRIPT = 2**15
"""A longer script, in bytes, is not read."""

_MAX_COMMANDS = 500
_COST_OF_A_STATEMENT = 50  # in characters
_BASH = Language(tree_sitter_bash.language())
# The grammar's scanner crashes on some characters beyond ASCII. None is syntax, so it sees a letter in their place.
_TO_ASCII = bytes(range(128)) + b"x" * 128
_DEVICE_SOCKET = re.compile(r"/dev/(tcp|udp)/([^/]+)/(\d+)")
_BRACED_COMMAND = re.compile(rb"(?:^|(?<=[|;&]))\{([^\s{},]++,[^\s{}]*+)\}")
_REDIRECTS = ("file_redirect", "heredoc_redirect", "herestring_redirect")
_PREFIXES = ("exec", "command", "builtin", "time")


@dataclass(frozen=True)
class _Context:
    """What a statement inherits from those around it."""

    streams: dict[int, Stream | None] = field(default_factory=dict)  # by descriptor; None for one that leads nowhere
    guard: Guard | None = None
    background: bool = False

    def with_stream(self, fd: int, stream: Stream | None) -> "_Context":
        return replace(self, streams=self.streams | {fd: stream})


@lru_cache(maxsize=1024)
def parse_script(text: str) -> tuple[Command, ...]:
    """Returns the commands in the order in which they start, or none if the script cannot be parsed."""
    # The grammar lacks `<>`, which opens a file as `>>` does, and for reading too.
    source = text.encode(errors="surrogateescape").replace(b"<>", b">>")
    if len(source) > MAX_SCRIPT:
        return ()
    # It also fails on `{echo,a}|{sh,-i}`, with which exploits avoid spaces.
    source = _BRACED_COMMAND.sub(lambda found: found[1].replace(b",", b" "), source)
    root = Parser(_BASH).parse(source.translate(_TO_ASCII)).root_node
    if root.has_error:
        return ()
    script = _Script(source)
    try:
        script.run(root, _Context())
    except (RecursionError, TooLongError):
        return ()
    return tuple(script.commands)


class _Script:
    def __init__(self, source: bytes) -> None:
        self.commands: list[Command] = []
        self._source = source
        self._words = Words(source, self._substitute)
        self._folder = ""
        self._kept: dict[int, Stream | None] = {}  # the redirections that `exec` has made lasting
        self._functions: dict[str, Node] = {}
        self._pipes = count()
        self._printed: dict[Stream | None, str] = {}  # into pipes
        self._context = _Context()  # of the statement whose words are being expanded
        self._substituted: list[Stream] = []  # the output of the commands within those words

    def run(self, node: Node, context: _Context, redirects: tuple[Node, ...] = ()) -> None:
        """Follows a statement. The grammar hangs the last command's `redirects` on a whole list or pipeline."""
        self._words.spend(_COST_OF_A_STATEMENT)
        match node.type:
            case "command":
                self._command(node, context, redirects)
            case "redirected_statement":
                self._redirected(node, context, redirects)
            case "list":
                self._list(node, context, redirects)
            case "pipeline":
                self._pipeline(node.named_children, context, redirects)
            case "variable_assignment":
                self._context = context
                self._words.assign(node)
            case "function_definition":
                if body := node.child_by_field_name("body"):
                    self._functions[self._words.text(node.child_by_field_name("name"))] = body
            case "test_command":
                self._add(["["], context)
            case "subshell":
                folder, kept = self._folder, self._kept
                self._block(node, context, redirects)
                self._folder, self._kept = folder, kept
            case _:
                self._block(node, context, redirects)

    def _block(self, node: Node, context: _Context, redirects: tuple[Node, ...]) -> None:
        context, _ = self._redirect(context, redirects)
        if node.type == "for_statement":
            self._words.forget(self._words.text(node.child_by_field_name("variable")))
        for child in node.named_children:
            in_background = child.next_sibling is not None and child.next_sibling.type == "&"
            self.run(child, replace(context, background=True) if in_background else context)
        if node.type == "negated_command":
            self._add(["!"], context)  # so that a guard does not take the command's own result

    def _list(self, node: Node, context: _Context, redirects: tuple[Node, ...]) -> None:
        left, right = node.named_children[0], node.named_children[-1]
        self.run(left, context)
        self.run(right, self._guarded(context, node), redirects)

    def _guarded(self, context: _Context, node: Node) -> _Context:
        on_success = any(child.type == "&&" for child in node.children)
        return replace(context, guard=Guard(len(self.commands) - 1, on_success)) if self.commands else context

    def _pipeline(self, stages: list[Node], context: _Context, redirects: tuple[Node, ...]) -> None:
        *first, last = [stage for stage in stages if stage.type != "comment"]
        for stage in first:
            pipe = Pipe(next(self._pipes))
            self.run(stage, context.with_stream(1, pipe))
            context = context.with_stream(0, pipe)
        self.run(last, context, redirects)

    def _redirected(self, node: Node, context: _Context, outer: tuple[Node, ...]) -> None:
        redirects = [child for child in node.named_children if child.type in _REDIRECTS]
        # The rest of the line after `<<EOF` is part of the here-document's node.
        document = next((redirect for redirect in redirects if redirect.type == "heredoc_redirect"), None)
        rest = document.named_children if document else []
        redirects += [child for child in rest if child.type in _REDIRECTS]
        piped = next((child for child in rest if child.type == "pipeline"), None)
        pipe = Pipe(next(self._pipes))
        own = context.with_stream(1, pipe) if piped else context
        if body := node.child_by_field_name("body"):
            self.run(body, own, (*redirects, *outer))
        else:
            self._add([":"], self._redirect(own, (*redirects, *outer))[0])
        if piped:
            self._pipeline(piped.named_children, context.with_stream(0, pipe), ())
        elif document and (right := document.child_by_field_name("right")):
            self.run(right, self._guarded(context, document))

    def _command(self, node: Node, context: _Context, redirects: tuple[Node, ...]) -> None:
        outer, self._substituted, self._context = self._substituted, [], context
        argv = self._expand([*node.children_by_field_name("name"), *node.children_by_field_name("argument")])
        context, more = self._redirect(context, (*node.children_by_field_name("redirect"), *redirects))
        substituted, self._substituted = self._substituted, outer
        argv += more
        for assignment in (child for child in node.named_children if child.type == "variable_assignment"):
            if self._words.text(assignment).startswith(PRELOAD):
                libraries = self._expand(assignment.children_by_field_name("value"))
                substituted += [Redirect(within(self._folder, library)) for library in libraries]
        if argv == ["exec"]:
            self._kept = self._kept | context.streams
        while len(argv) > 1 and argv[0] in _PREFIXES and not argv[1].startswith("-"):
            del argv[0]
        if argv and (body := self._functions.pop(argv[0], None)):  # it is left out while it runs, to end recursion
            self.run(body, context)
            self._functions[argv[0]] = body
            return
        self._add(argv or [":"], context, substituted)
        # In `cd /tmp || cd /var/tmp`, the first nearly always succeeds.
        if argv[:1] == ["cd"] and (context.guard is None or context.guard.on_success):
            folder = argv[-1] if len(argv) > 1 else "~/"
            self._folder = UNKNOWN if folder == "-" else within(self._folder, folder)

    def _expand(self, nodes: list[Node]) -> list[str]:
        return [word for node in nodes if not self._is_descriptor_zero(node) for word in self._words.expand(node)]

    def _is_descriptor_zero(self, node: Node) -> bool:
        """Returns whether a word is the 0 of `0>&1`, which the grammar takes for an argument."""
        return self._source[node.start_byte : node.end_byte + 1] in (b"0<", b"0>")

    def _substitute(self, node: Node) -> None:
        """Follows the commands of `$(…)` or `<(…)`, whose output goes to the command around them."""
        context, pipe = self._context, Pipe(next(self._pipes))
        folder = self._folder
        self._block(node, context.with_stream(1, pipe), ())
        self._substituted.append(pipe)
        self._context, self._folder = context, folder

    def _redirect(self, context: _Context, redirects: tuple[Node, ...]) -> tuple[_Context, list[str]]:
        """Returns the context after the redirections, and any arguments that stood among them."""
        arguments: list[str] = []
        for node in redirects:
            if node.type != "file_redirect":
                context = context.with_stream(0, None)
                continue
            operator = next(child.type for child in node.children if not child.is_named)
            target, *more = self._expand(node.children_by_field_name("destination")) or ["-"]
            arguments += more
            duplicates = "&" in operator[1:] and (target == "-" or port_of(target) is not None or target == "0")
            if duplicates:
                stream = (self._kept | context.streams).get(int(target)) if target != "-" else None
            else:
                stream = self._open(target, truncates=operator in (">", ">|", "&>", ">&"))
            both = operator.startswith("&") or (operator == ">&" and not duplicates)
            for fd in (1, 2) if both else (self._descriptor(node, operator),):
                context = context.with_stream(fd, stream)
        return context, arguments

    def _descriptor(self, redirect: Node, operator: str) -> int:
        if number := port_of(self._words.text(redirect.child_by_field_name("descriptor"))):
            return number
        before = self._source[max(redirect.start_byte - 2, 0) : redirect.start_byte]
        return 0 if operator.startswith("<") or before.strip() == b"0" == before[-1:] else 1

    def _open(self, path: str, *, truncates: bool) -> Stream | None:
        if device := _DEVICE_SOCKET.fullmatch(path):
            return next((end._replace(protocol=device[1]) for end in remote(device[2], port_of(device[3]))), None)
        return Redirect(within(self._folder, path), truncates)

    def _add(self, argv: list[str], context: _Context, substituted: list[Stream] | None = None) -> None:
        if len(self.commands) >= _MAX_COMMANDS:
            raise TooLongError
        streams = self._kept | context.streams
        inputs = tuple(filter(None, [streams.get(0), *(substituted or ())]))
        outputs = tuple(dict.fromkeys(filter(None, (streams.get(1), streams.get(2)))))
        if argv == ["exec"]:  # it opens the connection, for later commands to use
            inputs += tuple(stream for fd, stream in context.streams.items() if fd > 2 and isinstance(stream, Remote))
        inherited = 0 not in streams, 1 not in streams
        given = self._printed.get(streams.get(0))
        if isinstance(streams.get(1), Pipe) and (printed := _printed_by(argv, given)):
            self._printed[streams[1]] = printed
        self.commands.append(
            Command(tuple(argv), inputs, outputs, self._folder, context.guard, context.background, *inherited, given)
        )


def _printed_by(argv: list[str], given: str | None) -> str | None:
    """Returns the output of `echo`, or of `base64 -d` with a known input."""
    arguments = Arguments(argv[1:], in_order=True)
    if argv[0] in ("echo", "printf") and UNKNOWN not in "".join(argv):
        return " ".join(arguments.operands)
    if base_name(argv[0]) == "base64" and given and arguments.has("d decode"):
        with suppress(ValueError):
            return b64decode(given).decode()
    return None
