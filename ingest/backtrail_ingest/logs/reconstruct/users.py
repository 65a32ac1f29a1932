"""Learns users' names and homes, since a raw audit log gives only their numbers."""

from backtrail_ingest.logs.calls import Actor


class Users:
    def __init__(self) -> None:
        self._names: dict[int | None, bytes] = {0: b"root"}
        self._homes: dict[int | None, bytes] = {0: b"/root"}

    def note_login(self, uid: int, name: bytes) -> None:
        self._names.setdefault(uid, name)

    def note_folder(self, actor: Actor, cwd: bytes | None) -> None:
        """Takes the first folder under /home in which a user works to be their own."""
        if actor.uid and actor.uid not in self._homes and cwd and cwd.startswith(b"/home/"):
            self._homes[actor.uid] = b"/".join(cwd.split(b"/")[:3])

    def name(self, actor: Actor) -> bytes | None:
        return actor.user or self._names.get(actor.uid)

    def home(self, actor: Actor) -> bytes | None:
        name = self.name(actor)
        return self._homes.get(actor.uid) or (name and b"/home/" + name)
