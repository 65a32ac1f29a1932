import json
from base64 import b64encode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from backtrail_graph.masking.records import mask_lines, mask_record
from backtrail_graph.masking.text import MASK, mask_arguments

AUDIT = "msg=audit(1768991640.001:7):"


def in_hex(text):
    return text.encode().hex().upper()


def records(secret):
    command = f"mysql -p{secret} shop"
    title = in_hex(command.replace(" ", "\0"))
    execve = f'type=EXECVE {AUDIT} argc=3 a0="mysql" a1="-p{secret}" a2="shop"'
    request = f"GET / HTTP/1.1\r\nAuthorization: Basic {secret}\r\n\r\n"
    return [
        execve,
        f'type=SYSCALL {AUDIT} syscall=59 a0=55d0 a1=7F00 a2=0 a3=8 items=2 comm="mysql"\n{execve}',
        f'type=EXECVE {AUDIT} argc=3 a0="sh" a1="-c" a2={in_hex(f"{command} >/tmp/a")}',
        f'type=EXECVE {AUDIT} argc=3 a0="sshpass" a1="-p"\ntype=EXECVE {AUDIT} a2="{secret}"',
        f"type=EXECVE msg=audit(01/21/2026 10:34:00.001:7) : argc=3 a0=sh a1=-c a2={command} ",
        f"type=PROCTITLE {AUDIT} proctitle={title}",
        f"type=PROCTITLE msg=audit(01/21/2026 10:34:00.001:7) : proctitle={command}",
        f"""type=USER_CMD {AUDIT} pid=7 msg='cwd="/" cmd={in_hex(command)} terminal=pts/0 res=success'""",
        f"Jan 21 10:34:00 web1 sudo: ann : TTY=pts/0 ; PWD=/srv ; USER=root ; COMMAND=/usr/bin/{command}",
        f"10:34:00: Warning It's a shell (user=root command={command} pid=7)",
        f"Notice (command=curl -H Authorization: Bearer {secret} example.org)",
        f"Notice (command=curl -H X-Api-Key: {secret} example.org)",
        f'<Data Name="CommandLine">sh -c "{command} &gt;/tmp/a"</Data>',
        f'7,web1,"{command}",0',
        f'203.0.113.66 - - [21/Jan/2026:10:34:00 +0000] "GET /?token={secret}&cmd=id HTTP/1.1" 200 7',
        "<13>falco: " + json.dumps({"output_fields": {"proc.name": "mysql", "proc.args": f"-p{secret} shop"}}),
        json.dumps({"process": {"binary": "/usr/bin/sshpass", "arguments": f"-p {secret} ssh db1"}}),
        json.dumps({"args": [{"name": "argv", "value": command.split()}]}),
        json.dumps({"full_log": execve, "execve": {"a0": "mysql", "a1": f"-p{secret}"}, "proctitle": title}),
        f"""curl -d '{{"id": 7}}' -u ann:{secret} example.org""",
        json.dumps({"_AUDIT_FIELD_A0": '"sshpass"', "_AUDIT_FIELD_A1": '"-p"', "_AUDIT_FIELD_A2": f'"{secret}"'}),
        json.dumps({"syscall.a0": "55d0", "syscall.a1": "7f00", "execve.a0": "mysql", "execve.a1": f"-p{secret}"}),
        json.dumps({"env": {"DB_PASSWORD": secret}}),
        json.dumps({"payload": b64encode(request.encode()).decode()}),
    ]


@pytest.mark.parametrize(("record", "shown"), [*zip(records("XyZ1XyZ2XyZ3"), records(MASK), strict=True)])
def test_only_the_secret_changes(record, shown):
    assert mask_record(record) == shown


@pytest.mark.parametrize("spell", [in_hex, '"{}"'.format], ids=["hex", "quoted"])
@pytest.mark.parametrize(
    "wrap", [str, lambda line: json.dumps({"message": line}), lambda line: '7,"{}"'.format(line.replace('"', '""'))]
)
def test_a_secret_is_masked_wherever_audit_cuts_a_long_argument(spell, wrap):
    def lines(first, second):
        return [
            wrap(f'type=EXECVE {AUDIT} argc=3 a0="env" a1_len=7500 a1[0]={spell(first)}'),
            wrap(f'type=EXECVE {AUDIT}  a1[1]={spell(second)} a2="psql"'),
        ]

    name, secret = "PGPASSWORD=", "XyZXyZ"
    for cut in range(1, len(name)):
        assert mask_lines(lines(name[:cut], name[cut:] + secret)) == lines(name[:cut], name[cut:] + MASK)
    for cut in range(1, len(secret)):
        assert mask_lines(lines(name + secret[:cut], secret[cut:])) == lines(name + MASK, MASK)


def test_a_record_without_a_secret_stays_as_it_was_written():
    record = '{"output":"cat  /etc/passwd",   "n": 1.0e3}\n'
    assert mask_record(record) == record


PIECES = [*"'\"\\$`(){}<>;|& \n=é", "mysql", "-p", "token=", "a0=", " argc=1", "4142", '{"a":', "</", "sh -c ", "x"]


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_text_can_be_masked(text):
    assert mask_record(text) == text or MASK in mask_record(text) or in_hex(MASK) in mask_record(text)
    assert mask_arguments(["sh", "-c", f"TOKEN=a; id; {text}"])[2].startswith(f"TOKEN={MASK}; id; ")
