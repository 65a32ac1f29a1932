import json

import pytest

from tests.ingest.logs.examples import CURL, EXAMPLES, jsonl, sysmon_xml, tetragon


@pytest.mark.parametrize("name", EXAMPLES)
def test_each_format_tells_the_story(graph, name):
    report = graph.load(EXAMPLES[name], strict=True)
    assert (len(report.formats), len(report.hosts), report.skipped) == (1, 1, {})
    curl = graph.facts("exe:/usr/bin/curl")
    argv = [word.encode() for word in CURL[1 : 3 if "sysdig" in name else None]]
    if "sysmon" in name:  # it joins the arguments with spaces
        argv = b" ".join(argv).split()
    assert (curl.pid, curl.ppid, curl.argv[1:], curl.cwd) == (200, 100, argv, b"/tmp")
    assert curl.user == b"bob" or curl.uid == 1000
    assert {"curl 200", "192.0.2.7:443", "/tmp/tool"} < graph.causes("pid:201")
    assert "tool 201" in graph.effects("ip:192.0.2.7:443")
    assert "id 300" not in graph.effects("pid:100")
    assert [len(graph.find(selector)) for selector in ("file:/tmp/tool", "ip:192.0.2.7", "exe:/usr/bin/curl")] == [
        1
    ] * 3
    assert all(edge.origin.startswith("log0:") for edge in graph.trace("backward", "pid:201").edges)

    before = graph.everything()
    graph.load(EXAMPLES[name], dataset="again")
    assert graph.everything() == before


def test_a_parent_gets_what_its_childs_record_says_of_it(graph):
    graph.load(EXAMPLES["sysmon in syslog"])
    assert (graph.facts("pid:100").exe, graph.facts("pid:100").argv) == (b"/bin/sh", [b"sh", b"-i"])
    assert graph.facts("pid:201").argv == [b"./tool", b"<&3"]


def test_a_sysmon_event_that_syslog_cut_keeps_its_first_fields(graph):
    xml = sysmon_xml()[0]
    graph.load(xml[: xml.index("sh -i") + 3] + "\n", strict=True)
    assert graph.causes("pid:200") == {"curl 200", "/usr/bin/curl", "sh 100", "/bin/sh"}


@pytest.mark.parametrize("swapped", [False, True])
def test_the_peer_of_an_inbound_sysmon_connection_is_the_client(graph, swapped):
    xml = sysmon_xml()[1].replace(">true<", ">false<")
    if swapped:
        xml = xml.replace("Source", "X").replace("Destination", "Source").replace("X", "Destination")
    graph.load(xml + "\n")
    assert graph.facts("ip:10.0.0.5:40000").role == "server"


def test_an_inode_that_tracee_opens_under_a_new_name_with_o_creat_is_a_new_file(graph):
    opened = EXAMPLES["tracee"].splitlines(keepends=True)[3]
    graph.load(opened + opened.replace("/tmp/tool", "/tmp/other").replace("200", "300").replace("643", "650"))
    assert graph.causes("file:/tmp/other") == {"/tmp/other", "? 300", "? 100"}


def test_tetragon_tells_a_second_exec_from_a_reused_pid(graph):
    first = json.loads(tetragon().splitlines()[1])
    curl, shell = first["process_exec"]["process"], first["process_exec"]["parent"]
    again = curl | {"binary": "/bin/again", "flags": "execve", "start_time": "2026-01-21T10:35:00Z"}
    reused = curl | {"binary": "/bin/reused", "start_time": "2026-01-21T10:36:00Z"}
    events = [{"process": again, "parent": curl}, {"process": reused, "parent": shell}]
    graph.load(jsonl([first, *({"process_exec": event, "node_name": "web1"} for event in events)]))
    assert "curl 200" in graph.causes("exe:/bin/again")
    assert not {"curl 200", "again 200"} & graph.causes("exe:/bin/reused")


def test_auoms(graph):
    graph.load(
        "type=AUOMS_EXECVE audit(1652292622.006:84144): node=web1 arch=x86_64 syscall=execve success=yes exit=0 "
        'ppid=100 pid=200 user=tomcat uid=1001 ses="-1" comm="bash" exe="/bin/bash" cwd="/" name="/bin/bash" inode=31 '
        'dev=08:01 mode=file,755 nametype=NORMAL argc=3 cmdline="bash -c "id pid=7"" redactors= containerid=\n'
    )
    facts = graph.facts("pid:200")
    assert (facts.argv, facts.user, facts.cwd, facts.session) == ([b"bash", b"-c", b"id pid=7"], b"tomcat", b"/", None)


def test_a_sysmon_command_may_have_several_lines(graph):
    graph.load(sysmon_xml()[0].replace("a b", "a\nb\nc") + "\n", strict=True)
    assert (graph.facts("pid:200").argv[-1], graph.facts("pid:200").ppid) == (b"a\nb\nc", 100)


def test_tetragon_names_a_parent_even_long_after_its_exit(graph):
    ended = json.loads(tetragon().splitlines()[3])
    curl = ended["process_exit"]["process"]
    orphan = curl | {"pid": 400, "binary": "/bin/orphan", "start_time": "2026-01-21T10:36:00Z"}
    graph.load(jsonl([ended, {"process_exec": {"process": orphan, "parent": curl}, "node_name": "web1"}]))
    assert {"curl 200", "sh 100"} < graph.causes("pid:400")
