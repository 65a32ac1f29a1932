import pytest

from backtrail_graph.model.types import TIME_MAX
from tests.collector.guest import leak_in

pytestmark = pytest.mark.guest

# Each scene, with the kinds of node and the operations that its path has besides processes, files, reads and writes.
CHANNELS = {
    "pipe": "pipe",
    "fifo": "",
    "write_that_never_returns": "pipe",
    "threads": "",
    "leader_exits_first": "",
    "read_again_after_a_change": "",
    "rename_link_unlink": "",
    "hostile_name": "",
    "remounted_disk": "",
    "vectored": "",
    "aio": "",
    "io_uring": "pipe",
    "io_uring_workers": "",
    "splice": "pipe",
    "tee": "pipe",
    "vmsplice": "pipe",
    "sendfile": "",
    "sendfile_to_pipe": "pipe",
    "copy_file_range": "",
    "private_mapping": "",
    "shared_file_mapping": "map",
    "posix_shared_memory": "map",
    "inherited_anonymous_mapping": "memory map",
    "system_v_shared_memory": "memory map",
    "mapping_made_writable": "map",
    "memfd": "memory",
    "run_from_memfd": "memory load",
    "terminal_input": "pipe",
    "terminal_output": "pipe",
    "stream_pair": "socket send transfer receive",
    "datagram_pair": "socket send transfer receive",
    "packet_pair": "socket send transfer receive",
    "unix_stream": "socket connect send transfer accept receive",
    "unix_datagram": "socket send transfer receive",
    "passed_descriptor": "",
    "process_vm_readv": "",
    "process_vm_writev": "",
    "proc_mem_read": "",
    "proc_mem_write": "",
    "ptrace_peek": "",
    "ptrace_poke": "ptrace",
    "signalled": "signal",
    "exec_from_a_second_thread": "exec",
    "tcp4": "socket send receive",
    "tcp6": "socket send receive",
    "tcp4_to_a_dual_stack_listener": "socket send receive",
    "tcp_after_chatter": "socket send receive",
    "tcp_sendfile_and_splice": "socket pipe send receive",
    "tcp_fast_open": "socket connect send accept receive",
    "tcp_closed_before_accept": "socket send accept receive",
    "udp4": "socket send receive",
    "udp6": "socket send receive",
    "tcp_through_nat": "socket send receive",
    "udp_through_nat": "socket send receive",
    "container": "",
    "older_than_the_collector": "pipe socket send receive map",
}
DEAD_ENDS = [
    "reused_inode",
    "write_after_the_read",
    "dev_null",
    "write_to_a_full_pipe",
    "send_to_a_full_socket",
    "write_to_a_file_opened_for_reading",
    "read_of_an_empty_pipe",
    "read_at_the_end_of_a_file",
    "printed_beside_a_reader_of_the_keyboard",
    "reused_terminal",
    "another_sender_of_datagrams",
    "mapping_ended_by_exec",
    "another_client_of_the_listener",
    "another_peer_of_a_udp_server",
    "own_request_does_not_come_back",
]
COMMON = {"process", "file", "read", "write", "create", "truncate"}


@pytest.mark.parametrize("scene", CHANNELS)
def test_the_secret_is_traced_both_ways(played, recording, scene):
    played.notes(scene)
    nodes, ops = leak_in(recording, scene)
    assert "write" in ops
    assert ({node.kind for node in nodes} | ops) - COMMON == set(CHANNELS[scene].split())


@pytest.mark.parametrize("scene", DEAD_ENDS)
def test_the_secret_is_not_traced_where_it_did_not_go(played, recording, scene):
    played.notes(scene)
    assert leak_in(recording, scene) == ([], set())


def test_nothing_is_lost_or_unseen(played, recording):
    assert recording.avoidably_lost() == []
    muted, *others = recording.batches[-1].envelope.blind
    assert muted == "what processes in the cgroup /muted/jobs did was not recorded"
    assert [spot.rpartition(", as ")[2] for spot in others] == ([] if played.has_lsm else ["BPF-LSM is off"])
    assert [batch.envelope.seq for batch in recording.batches] == list(range(len(recording.batches)))
    assert recording.lost() or not any(update.gaps for update in recording.updates)


def test_flows_name_their_threads(played, recording):
    pid = played.notes("threads")
    (read,) = recording.edges_from(recording.node("file:/srv/threads/secret"))
    *_, write = recording.edges_into(recording.node("file:/srv/threads/out"))
    assert len({pid, read.thread, write.thread}) == 3


def test_repeats_are_dropped(recording):
    reads = recording.edges_from(recording.node("file:/srv/read_again_after_a_change/file"))
    assert len(reads) == 2


def test_a_call_that_reads_and_writes_gives_both_flows_its_span(recording):
    (read,) = recording.edges_from(recording.node("file:/srv/sendfile/secret"))
    *_, write = recording.edges_into(recording.node("file:/srv/sendfile/out"))
    assert read.first == write.first < read.last <= write.last


def test_a_mapping_ends_with_its_process(recording):
    nodes, _ = leak_in(recording, "system_v_shared_memory")
    (segment,) = (node for node in nodes if node.kind == "memory")
    ends = {node.facts.ended for node in nodes if node.kind == "process"}
    assert TIME_MAX not in ends
    assert {edge.last for edge in recording.edges_from(segment) + recording.edges_into(segment)} == ends


@pytest.mark.parametrize(
    ("scene", "label"),
    [
        ("memfd", b"memfd:stash"),
        ("terminal_input", b"/dev/pts/0 input"),
        ("terminal_output", b"/dev/pts/0 output"),
        ("unix_stream", b"/srv/unix_stream/socket"),
        ("unix_datagram", b"@scene"),
    ],
)
def test_what_has_no_path_has_a_label(recording, scene, label):
    nodes, _ = leak_in(recording, scene)
    assert {node.facts.label for node in nodes if node.kind not in ("process", "file")} == {label}
