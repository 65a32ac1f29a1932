"""Chooses the nodes of the default view. Each comes with its whole path from the start."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from backtrail_graph.model.operations import LINEAGE
from backtrail_graph.model.types import Edge, Kind
from backtrail_graph.ranking import factors, roles
from backtrail_graph.ranking.folding import Fold, command_shape, folds, likeness, overflow, remainders
from backtrail_graph.ranking.interest import Reached
from backtrail_graph.ranking.visits import BELIEVED, SearchResult, Visit

MOST_NODES = 100

_ROOM = 72  # for believed nodes; the rest is for links and groups
_ROOM_FOR_DOUBTFUL = 32  # a node that is not believed is shown only while the view is smaller than this
_DOUBTFUL = 0.22
_ROOM_FOR_LINKS = 80
_ROOM_FOR_FOLDS = 92
_LIKE_NODES = 10  # more of one program, peer or folder have only the room of doubtful nodes
_LINKS_PER_PAIR = 8


@dataclass
class Selection:
    nodes: dict[str, None] = field(default_factory=dict)  # in the order of their choice
    folds: list[tuple[Fold, str]] = field(default_factory=list)  # each with the node from which it hangs
    copies: set[str] = field(default_factory=set)  # forked copies that went on to run a program; most are not drawn
    busy: set[str] = field(default_factory=set)  # nodes with an edge in view that is not their fork or exec

    @property
    def size(self) -> int:
        """A copy that did anything else in view is drawn after all."""
        return len(self.nodes) - len(self.copies - self.busy) + len(self.folds)


def select(found: SearchResult, required: Iterable[Visit]) -> Selection:
    """`required` are the paths to show whatever their score."""
    return _Selector(found).run(required)


def _copies(found: SearchResult) -> set[str]:
    edges = [edge for own in found.edges.values() for edge in own]
    both = {e.target for e in edges if e.op == "fork"} & {e.source for e in edges if e.op == "exec"}
    return both - {found.start.id}


class _Selector:
    def __init__(self, found: SearchResult) -> None:
        self._found = found
        self._chosen = Selection({found.start.id: None})
        self._touching: defaultdict[str, list[Edge]] = defaultdict(list)
        for edge in (edge for own in found.edges.values() for edge in own):
            self._touching[edge.source].append(edge)
            self._touching[edge.target].append(edge)
        self._copies = _copies(found)
        self._folds = folds(found, self._copies)
        self._folded = {member for fold in self._folds for member in fold.members[fold.example :]}

    def run(self, required: Iterable[Visit]) -> Selection:
        found = self._found
        for visit in required:
            self._show(visit, _ROOM)
        directories = {fold.members[0]: fold for fold in self._folds if not (fold.example or fold.system_file)}
        scores = {
            node: visit.weight * factors.weigh(factors.INTEREST, Reached(found, visit, found.node(node))).weight
            for node, visit in found.best.items()
            if node not in self._copies and (node not in self._folded or node in directories)
        }
        shapes: set[tuple[str, bytes]] = set()
        for node, room in self._varied_first(scores):
            visit, shape = found.best[node], (likeness(found.node(node)), command_shape(found.node(node)))
            if shape not in shapes or not self._follows_folded_run(visit):
                self._show(visit.parent if node in directories and visit.parent else visit, room)
            shapes.add(shape)
        self._add_links()
        self._add_births()
        self._add_folds([node for node, score in scores.items() if score >= BELIEVED])
        return self._chosen

    def _varied_first(self, scores: dict[str, float]) -> list[tuple[str, int]]:
        """Orders the nodes that are worth drawing, each with its room, so that no busy program can fill the view."""
        found, seen = self._found, Counter[str]()
        turns = {}
        for node in sorted(scores, key=lambda node: (-scores[node], found.node(node).first_seen, node)):
            if scores[node] >= _DOUBTFUL:
                seen[like := likeness(found.node(node))] += 1
                turns[node] = scores[node] < BELIEVED or seen[like] > _LIKE_NODES, seen[like]
        return [
            (node, _ROOM_FOR_DOUBTFUL if turns[node][0] else _ROOM) for node in sorted(turns, key=turns.__getitem__)
        ]

    def _follows_folded_run(self, visit: Visit) -> bool:
        folded = any(step.node in self._folded and step.node not in self._chosen.nodes for step in visit.path())
        return folded and not roles.is_persistence(self._found.node(visit.node))

    def _show(self, visit: Visit, room: int) -> None:
        if self._chosen.size >= room:
            return
        new = dict.fromkeys(step.node for step in reversed(list(visit.path())) if step.node not in self._chosen.nodes)
        if self._chosen.size + len(new.keys() - self._copies) <= room:
            self._add(new)

    def _add(self, nodes: Iterable[str]) -> None:
        chosen = self._chosen
        for node in nodes:
            chosen.nodes[node] = None
            if node in self._copies:
                chosen.copies.add(node)
            for edge in self._touching[node]:
                in_view = edge.source in chosen.nodes and edge.target in chosen.nodes and edge.source != edge.target
                if in_view and edge.op != "exec":
                    chosen.busy |= {edge.source} if edge.op == "fork" else {edge.source, edge.target}

    def _add_links(self) -> None:
        """Adds the pipes and written files through which one shown process reached another."""
        found, shown = self._found, self._chosen.nodes
        links: dict[tuple[str, str], list[str]] = {}
        for near in shown:
            for link in found.neighbours(near):
                if link not in shown and link in found.best and found.node(link).kind is not Kind.PROCESS:
                    behind = {visit.node for visit in found.best[near].path()}  # as a child's output goes back
                    far = next((far for far in found.neighbours(link) if far in shown and far not in behind), None)
                    if far and not roles.looks_shared(found.node(link)) and not roles.is_screen(found.node(link)):
                        links.setdefault((near, far), []).append(link)
        for between in links.values():
            if len(between) <= _LINKS_PER_PAIR and self._chosen.size + len(between) <= _ROOM_FOR_LINKS:
                self._add(between)

    def _add_births(self) -> None:
        """Joins each shown program to its shown parent, even if the best path to it came another way."""
        found, chosen = self._found, self._chosen
        for near in list(chosen.nodes):
            for copy in (e.far(found.direction) for e in found.edges.get(near, ()) if e.op in LINEAGE):
                onward = (e.far(found.direction) for e in found.edges.get(copy, ()) if e.op in LINEAGE)
                if copy in self._copies and not chosen.nodes.keys().isdisjoint(onward):
                    self._add([copy] if chosen.size < _ROOM_FOR_LINKS else [])

    def _add_folds(self, worth_drawing: list[str]) -> None:
        """Adds the folds. Whatever is worth drawing and has found no place then joins a group of the rest."""
        found, chosen = self._found, self._chosen
        anchors = sorted(chosen.nodes, key=lambda node: node in chosen.copies)
        beside = {far: near for near in reversed(anchors) for far in found.neighbours(near)}
        taken = set(chosen.nodes) | found.filtered
        repeats: set[str] = set()
        for fold in sorted(self._folds, key=lambda fold: (fold.system_file, found.best[fold.members[0]].depth)):
            fold = replace(fold)
            example = next((member for member in fold.members if member in chosen.nodes), None)
            fold.members = [member for member in fold.members if member not in chosen.nodes]
            if fold.example:
                # What the folded runs went on to do is folded with them.
                fold.members = [member for member in fold.members if not self._is_behind(member, repeats)]
                anchor = self._shown_parent(example) or example if example else None
                repeats.update(fold.members if anchor and fold.kind is Kind.PROCESS else ())
            else:
                fold.members = [member for member in fold.members if member in beside]
                users = Counter(beside[member] for member in fold.members)
                anchor = users.most_common(1)[0][0] if users else None
            if anchor and fold.members:
                self._hang(fold, anchor, taken)
        for anchor in chosen.nodes:
            for fold in remainders(found, anchor, taken):
                self._hang(fold, anchor, taken)
        unhung = (it for fold in self._folds if not fold.system_file for it in fold.members)
        believed = (member for member in unhung if found.best[member].weight >= BELIEVED)
        starts = (start.id for start in found.starts if start.id not in self._copies)
        left = [node for node in dict.fromkeys((*worth_drawing, *believed, *starts)) if node not in taken]
        anchored = {it: self._shown_parent(it) or found.start.id for it in left}
        for fold, anchor in overflow(found, anchored, MOST_NODES - chosen.size):
            if len(fold.members) == 1 and self._takes_one_place(fold.members[0], anchor):
                self._add(fold.members)
            else:
                chosen.folds.append((fold, anchor))
                chosen.busy.add(anchor)

    def _takes_one_place(self, node: str, anchor: str) -> bool:
        """Returns whether the node can be drawn in the place of a group that would hold only it."""
        parent = self._found.best[node].parent
        ends = {end for edge in self._touching[node] for end in (edge.source, edge.target)}
        return parent is not None and parent.node == anchor and ends.isdisjoint(self._chosen.copies - self._chosen.busy)

    def _hang(self, fold: Fold, anchor: str, taken: set[str]) -> None:
        if self._chosen.size + 1 < _ROOM_FOR_FOLDS:
            self._chosen.folds.append((fold, anchor))
            self._chosen.busy.add(anchor)
            taken.update(fold.members)

    def _is_behind(self, node: str, others: set[str]) -> bool:
        return any(visit.node in others for visit in self._found.best[node].path())

    def _shown_parent(self, node: str) -> str | None:
        above = (visit.node for visit in self._found.best[node].path() if visit.node != node)
        return next((it for it in above if it in self._chosen.nodes and it not in self._chosen.copies), None)
