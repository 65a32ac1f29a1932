from datetime import date

import pytest

from backtrail_ingest.logs.formats.sysdig_calls import split_arguments


def line(nanoseconds, pid, direction, call, args, latency=0):
    return (
        f"1 1768991640.{nanoseconds:09} 0 x ({pid}) {direction} {call} cwd=/ {args} latency={latency} exepath=/bin/x\n"
    )


def moved(nanoseconds, pid, call, descriptor):
    return line(nanoseconds, pid, ">", call, f"fd={descriptor} size=1") + line(
        nanoseconds + 1, pid, "<", call, "res=1", 1
    )


def test_overlapping_calls_of_one_process_are_paired_by_latency(graph):
    graph.load(
        [
            line(10, 100, ">", "read", "fd=3(<f>/tmp/read) size=1"),
            line(20, 100, ">", "read", "fd=4(<f>/tmp/failed) size=1"),
            line(30, 100, "<", "read", "res=1 data=.", 20),
            line(40, 100, "<", "read", "res=-11(EAGAIN) data=", 20),
        ]
    )
    assert graph.causes("pid:100") == {"x 100", "/bin/x", "/tmp/read"}


def test_named_pipes_join_and_unnamed_ones_do_not(graph):
    pipes = [(100, "write", "1(<p>pipe:[7])"), (200, "read", "0(<p>pipe:[7])"), (200, "write", "1(<p>)")]
    graph.load([moved(10 * at, *call) for at, call in enumerate([*pipes, (300, "read", "0(<p>)")])])
    assert graph.effects("pid:100") == {"x 100", "pipe", "x 200"}


@pytest.mark.parametrize(
    ("name", "call", "peer"),
    [
        ("<4t>8.8.8.8:5000->10.0.0.5:22", "write", "8.8.8.8:5000"),
        ("<4t>10.0.0.5:5000->8.8.8.8:https", "read", "8.8.8.8:443"),
        ("<4t>10.0.0.9:5000->10.0.0.5:22", "read", "10.0.0.9:5000"),
        ("<6t>::1:5000->::1:80", "write", "[::1]:80"),
    ],
)
def test_the_peer_of_a_connection_older_than_the_capture(graph, name, call, peer):
    graph.load([moved(10, 100, call, f"3({name})"), moved(20, 100, "read", f"3({name})")])
    assert graph.causes("pid:100") == {"x 100", "/bin/x", peer}


def test_both_ends_of_a_loopback_connection_are_joined(graph):
    name = "3(<4t>127.0.0.1:5000->127.0.0.1:80)"
    graph.load([moved(10, 100, "write", name), moved(20, 200, "read", name)])
    assert "x 200" in graph.effects("pid:100")


def test_threads_belong_to_their_process_and_the_day_rolls_over(graph):
    facts = "exe=java args= tid=100(java) pid=100(java) ptid=1(init) cwd=/ fdlimit=1024"
    graph.load(
        [
            f"1 23:59:59.000000000 0 java (100) < clone res=101(java) {facts} flags=4(CLONE_VM|CLONE_THREAD) uid=0\n",
            "2 00:00:01.000000000 0 worker (101) > write fd=3(<f>/tmp/out) size=1\n",
            "3 00:00:01.000000009 0 worker (101) < write res=1 data=.\n",
            "4 00:00:02.000000000 0 worker (101) > procexit status=0\n",
        ],
        day=date(2026, 1, 21),
    )
    (write,) = (edge for edge in graph.trace("backward", "file:/tmp/out").edges if edge.op == "write")
    assert (write.thread, write.first) == (101, 1769040001 * 10**9)
    assert (graph.find("pid:101"), graph.facts("pid:100").ended) == ([], None)


@pytest.mark.parametrize(
    ("text", "arguments"),
    [
        ("-D.-R.", "-D -R"),
        ("index.html.", "index.html"),
        ("-O./tmp/a.sh.http://192.0.2.7/a.sh.", "-O /tmp/a.sh http://192.0.2.7/a.sh"),
        ("+x.run.sh.", "+x run.sh"),
        ("-c../run.sh.", "-c ./run.sh"),
        ("-l.10.0.0.5.", "-l 10.0.0.5"),
        ("a.txt.bob@10.0.0.5:/tmp.", "a.txt bob@10.0.0.5:/tmp"),
    ],
)
def test_dots_that_end_arguments(text, arguments):
    assert split_arguments(text.encode()) == arguments.encode().split()


def test_a_child_that_returns_first_belongs_to_the_process_of_the_forking_thread(graph):
    child = "res=0 exe=x args= tid=200(x) pid=200(x) ptid=107(worker) cwd=/ flags=0"
    parent = "res=200(x) exe=x args= tid=107(worker) pid=100(x) ptid=1(init) cwd=/ flags=0"
    graph.load(
        [line(10, 100, ">", "clone", ""), line(20, 200, "<", "clone", child), line(30, 100, "<", "clone", parent, 20)]
    )
    assert graph.effects("pid:100") == {"x 100", "x 200"}
    assert (graph.find("pid:107"), len(graph.find("pid:200"))) == ([], 1)


@pytest.mark.parametrize(
    ("descriptor", "effects"), [("3(<4r>) tuple=0.0.0.0:1->192.0.2.5:0", {"192.0.2.5"}), ("3(<e>)", set())]
)
def test_a_descriptor_of_another_type_is_not_its_earlier_file(graph, descriptor, effects):
    graph.load([moved(10, 100, "read", "3(<f>/lib/a.so)"), moved(20, 100, "write", descriptor)])
    assert graph.effects("pid:100") == {"x 100", *effects}
