"""How usual a command or a file is, across all hosts. Counts stop early, so that a hub costs no more than a leaf."""

from collections.abc import Iterable

from backtrail_graph.integrity.reputation import Reputation, file_reputations
from backtrail_graph.model.index_keys import Key, command_of
from backtrail_graph.model.types import TIME_MAX, Direction, Edge, Kind, Node
from backtrail_graph.store import Occurrences, Store, Window

COMMON = 32

_UNKNOWN = Occurrences(1, TIME_MAX)


class Rarity:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._commands: dict[bytes, Occurrences] = {}
        self._reads: dict[str, int] = {}
        self._first_changes: dict[str, Edge | None] = {}
        self._reputations: dict[str, Reputation | None] = {}

    def load_commands(self, nodes: Iterable[Node]) -> None:
        if wanted := list({command for node in nodes if (command := command_of(node.facts))} - self._commands.keys()):
            self._commands |= zip(wanted, self._store.occurrences(Key.COMMAND, wanted, COMMON), strict=True)

    def load_reads(self, files: Iterable[Node]) -> None:
        if wanted := list({file.id for file in files} - self._reads.keys()):
            windows = [Window(node) for node in wanted]
            self._reads |= zip(wanted, self._store.degrees(Direction.FORWARD, windows, COMMON), strict=True)

    def load_changes(self, files: Iterable[Node]) -> None:
        if wanted := list({file.id for file in files} - self._first_changes.keys()):
            pages = self._store.edges(Direction.BACKWARD, [Window(node) for node in wanted], 1, farthest=True)
            self._first_changes |= {node: page[0] if page else None for node, page in zip(wanted, pages, strict=True)}

    def load_reputations(self, files: Iterable[Node]) -> None:
        wanted = {file.id: file for file in files if file.id not in self._reputations}
        self._reputations |= dict.fromkeys(wanted) | file_reputations(self._store.metadata, wanted.values())

    def suspicion(self, file: Node) -> Reputation | None:
        """What the hash sets hold against a file, which its folder and its many readers then do not excuse."""
        reputation = self._reputations.get(file.id)
        return reputation if reputation and reputation.verdict != "known" else None

    def of(self, node: Node) -> float:
        """1 for what occurs once, down to 0.2 for what is common."""
        count = self._runs(node).nodes if node.kind is Kind.PROCESS else self._reads.get(node.id, 1)
        return 1 / (1 + max(count - 1, 0) / 8)

    def commonness(self, node: Node) -> float:
        """0 for what occurs once, up to 1 for what is common."""
        return min(1.0, (1 - self.of(node)) * 1.25)

    def is_common(self, file: Node) -> bool:
        return self._reads.get(file.id, 1) >= COMMON

    def ran_before(self, process: Node, time: int) -> bool:
        return self._runs(process).earliest < time

    def was_there(self, node: Node, time: int) -> bool:
        """Whether this is a file that nothing in the record had changed by then."""
        first = self._first_changes.get(node.id)
        return node.id in self._first_changes and (first is None or first.first > time)

    def was_made(self, file: Node) -> bool:
        """Whether the record shows the file being created, or a command line that would create it."""
        first = self._first_changes.get(file.id)
        return first is not None and (first.op == "create" or first.from_command)

    def _runs(self, process: Node) -> Occurrences:
        return self._commands.get(command_of(process.facts) or b"", _UNKNOWN)
