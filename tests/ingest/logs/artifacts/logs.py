"""Writes the logs of services on the day of the audit writer's log, which begins at 10:34:00 UTC."""

import sqlite3
import struct
from contextlib import closing
from datetime import UTC, datetime
from ipaddress import ip_address

from backtrail_graph.model.text import short_name
from backtrail_graph.model.types import Direction
from backtrail_graph.store import Window
from tests.support.scene import ask

START = 1_768_991_640
KEY = "ED25519 SHA256:oSTPr/N7DYjgSIVhKdev96VghaFvWZxw1dJaESbUryQ"


def moment(seconds):
    return datetime.fromtimestamp(START + seconds, UTC)


def syslog(*messages, host="web1"):
    """Takes pairs of the seconds since the start and a message with its tag."""
    return "".join(f"{moment(seconds).isoformat()} {host} {message}\n" for seconds, message in messages)


def accepted(seconds, pid, account, ip, port=40000, method="password"):
    key = f": {KEY}" if method == "publickey" else ""
    return seconds, f"sshd[{pid}]: Accepted {method} for {account} from {ip} port {port} ssh2{key}"


def closed(seconds, pid, account):
    return seconds, f"sshd[{pid}]: pam_unix(sshd:session): session closed for user {account}"


def sudo(seconds, user, command, terminal="pts/0", cwd="/tmp"):
    return seconds, f"sudo: {user:>8} : TTY={terminal} ; PWD={cwd} ; USER=root ; COMMAND={command}"


def request(seconds, client, line, status=200, agent="curl/8.5.0", rest=""):
    stamp = moment(seconds).strftime("%d/%b/%Y:%H:%M:%S +0000")
    return f'{client} - - [{stamp}] "{line} HTTP/1.1" {status} 512 "-" "{agent}"{rest}\n'


def utmp(kind, seconds, pid=0, account="", terminal="", peer="", layout="<h2xi32s4s32s256s8xii16s20x"):
    texts = (text.encode() for text in (terminal, terminal[-4:], account, peer))
    packed = ip_address(peer).packed if peer[:1].isdigit() else b""
    return struct.pack(layout, kind, pid, *texts, START + seconds, 250_000, packed)


def wtmpdb(*rows, definition="TABLE wtmp(ID INTEGER PRIMARY KEY, Type, Login, Logout, User, TTY, RemoteHost)"):
    """Takes the type, the seconds of the login and the logout, the account, the terminal and the peer."""
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript(f"PRAGMA page_size = 512; CREATE {definition}")
        for kind, *times, account, terminal, peer in rows:
            micros = (None if seconds is None else (START + seconds) * 10**6 + 250_000 for seconds in times)
            db.execute("INSERT INTO wtmp VALUES (NULL, ?, ?, ?, ?, ?, ?)", (kind, *micros, account, terminal, peer))
        db.commit()
        return db.serialize()


def zeek(path, fields, *rows):
    """Takes rows whose first value is the seconds since the start."""
    columns = ["ts", "uid", "id.orig_h", "id.orig_p", "id.resp_h", "id.resp_p", "proto", *fields.split()]
    head = f"#separator \\x09\n#set_separator\t,\n#unset_field\t-\n#path\t{path}\n#fields\t" + "\t".join(columns)
    lines = ("\t".join(map(str, (f"{START + row[0]:.6f}", "CHhAvVGS1DHFjwGM9", *row[1:]))) for row in rows)
    return "\n".join([head, *lines, "#close\t2026-01-21-11-00-00\n"])


def conn_log(*rows):
    return zeek("conn", "duration orig_bytes resp_bytes conn_state", *rows)


def dns_log(*rows):
    return zeek("dns", "trans_id query answers", *rows)


def entry_point(graph, selector):
    """The best entry point of the default backward trace."""
    story = ask(graph.store, "backward", selector).story
    return short_name(story.found.node(story.entries[0].visit.node))


def flows(graph, selector, direction="forward"):
    windows = [Window(node.id) for node in graph.find(selector)]
    return [edge for page in graph.store.edges(Direction(direction), windows, 10_000) for edge in page]
