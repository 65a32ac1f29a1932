"""Rule documents that the server and the collector must treat alike.

An accepted document gets the same version from both. A refused one is refused by both at the same line.
"""

PLAIN = "# café\nlevel: standard\nrules:\n  - {name: a, then: alert}\n"


def rule(fields):
    return f"rules: [{{name: a, then: alert, {fields}}}]"


def denying(error):
    return f"rules: [{{name: a, what: {{listen: any}}, then: deny, errno: {error}}}]"


SAVED_DIFFERENTLY = {
    "CRLF": PLAIN.replace("\n", "\r\n"),
    "a byte-order mark": PLAIN.encode("utf-8-sig"),
    "UTF-16 with CRLF": PLAIN.replace("\n", "\r\n").encode("utf-16"),
    "big-endian UTF-16": f"\ufeff{PLAIN}".encode("utf-16-be"),
}

ACCEPTED = SAVED_DIFFERENTLY | {
    "an empty map": "{}",
    "no rules": "rules:",
    "null rules": "rules: null",
    "a tilde for rules": "rules: ~",
    "an empty list of rules": "rules: []",
    "one rule in place of a list": "rules: {name: a, then: alert}",
    "document markers": "---\nlevel: full\n...\n",
    "a rule called null, in quotes": 'rules: [{name: "null", then: alert}]',
    "unclosed brackets in comments": "# [\n" * 201 + "level: full",
    "unclosed brackets in a path": rule(f"who: {{exe: '/{'[' * 201}'}}"),
    "a space before a unit": "cpu_budget: 5 %\nrules: [{name: a, then: escalate, for: 5 m}]",
    "a number in quotes": rule('who: {uid: "5"}'),
    "names of users and groups": rule("who: {uid: [www-data, 5], egid: _ssh}"),
    "a who as a signal's target": rule("what: {signal: {to: {exe: /usr/sbin/sshd, not: {uid: 0}}, signals: KILL}}"),
    "any refusal": rule("what: {refused: any}"),
    "some refusals": rule("what: {refused: {except: /proc, ops: [read, exec]}}"),
    "failed sign-ins": rule("what: {sign_in: failed}"),
    "the last errno": denying("EHWPOISON"),
}

REFUSED = {
    "nothing": ("", 1),
    "only comments": ("# level: full\n\n# rules: []\n", 1),
    "only a document marker": ("--- ~", 1),
    "two documents": ("level: full\n---\nenforce: true", 2),
    "a list": ("- level: full", 1),
    "a null name": ("rules:\n- {name: null, then: alert}", 2),
    "the word null for rules": ('rules: "null"', 1),
    "a space after a number": (rule('who: {uid: "5 "}'), 1),
    "a space in a user's name": (rule('who: {uid: "www data"}'), 1),
    "a negative user": (rule("who: {uid: -1}"), 1),
    "a user's name that begins with a digit": (rule("who: {uid: 1a}"), 1),
    "a denied refusal": ("rules:\n- name: a\n  what: {refused: any}\n  then: deny", 4),
    "a denied sign-in": ("rules:\n- name: a\n  what: {sign_in: any}\n  then: deny", 4),
    "an ignored sign-in": ("rules:\n- name: a\n  what: {sign_in: any}\n  then: ignore", 4),
    "a list of outcomes of a sign-in": (rule("what: {sign_in: [failed]}"), 1),
    "a path for a refusal": (rule("what: {refused: /etc}"), 1),
    "an empty target": (rule("what: {signal: {to: {}}}"), 1),
    "a list of targets": (rule("what: {signal: {to: [collector]}}"), 1),
    "a word for a target": (rule("what: {signal: {to: sshd}}"), 1),
    "a space after a prefix length": (rule('what: {connect: "192.0.2.0/24 "}'), 1),
    "a NUL in a name": ('rules: [{name: "a\\0b", then: alert}]', 1),
    "a NUL in a key": ('"level\\0": full', 1),
    "a NUL in a level": ('level: "full\\0"', 1),
    "a key that is given twice": ("level: full\nlevel: vital", 2),
    "another name of an errno": (denying("EWOULDBLOCK"), 1),
    "a pattern for a path": (rule("what: {file: {under: [/tmp/*]}}"), 1),
    "a pattern for a program": (rule("who: {exe: /usr/bin/python*}"), 1),
    "paths with commas between them": (rule("what: {file: {under: '/tmp, /var/tmp'}}"), 1),
    "paths with spaces between them": (rule("what: {file: {under: [/], except: /proc /sys}}"), 1),
    "Latin-1": (b"level: full\n# caf\xe9\n", 2),
    "a control character": ("level: full\n\0", 2),
    "UTF-16 that is cut short": ("level: full\n# a".encode("utf-16")[:-1], 2),
    "a tab": ("rules:\n\t- name: a", 2),
    "deep brackets": ("rules: " + "[" * 800_000, 1),
    "deep blocks": ("level: full\nrules:\n" + "- " * 100_000, 3),
    "an alias to nothing": ("level: full\nrules: *gone", 2),
}
