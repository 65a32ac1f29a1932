import gzip
import json
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backtrail_api.alerts.parser import Reading, read_alerts
from backtrail_api.alerts.schemas import Rejection
from backtrail_graph.model.types import SECOND
from backtrail_graph.stores import open_store
from backtrail_graph.tracking.reader import Reader
from backtrail_query.alerts.model import End, FileClue, FlowClue, ProcessClue
from backtrail_query.alerts.resolver import Resolver
from backtrail_query.alerts.schemas import match_view
from tests.api.support import Intrusion, eve, falco, fast, lines, notice, wazuh
from tests.ingest.logs.examples import sysmon_xml
from tests.support.scene import EPOCH, MS

AT = EPOCH + 26_168_000
CLIENT, SERVER = ("10.0.0.5", 50000), ("198.51.100.23", 443)
FLOW = FlowClue(End(*CLIENT), End(*SERVER), "tcp")
TABLE = (
    "#separator \\x09\n#unset_field\t-\n#path\tnotice\n"
    "#fields\tts\tuid\tid.orig_h\tid.orig_p\tid.resp_h\tid.resp_p\tproto\tnote\tmsg\tsub\n"
    "1768991640.026168\tC1\t10.0.0.5\t50000\t198.51.100.23\t443\ttcp\tExfil::Large\tAn\\x20upload\t-"
)
RECORDS = [
    falco(AT, proc__cmdline="sh -c id"),
    eve(AT, CLIENT, SERVER),
    notice(AT, CLIENT, SERVER),
    wazuh(AT, syscheck={"path": "/etc/passwd"}, data={"audit": {"pid": "4"}}, full_log="x"),
    {"rule": "Mine", "time": "2026-01-21T10:34:00Z", "process": {"pid": 4}, "flow": {"dst_ip": "::1"}},
]


def read(body, zone=None):
    return list(read_alerts(body if isinstance(body, bytes) else body.encode(), zone))


def one(record, zone=None):
    (outcome,) = read(lines(record), zone)
    assert isinstance(outcome, Reading), outcome
    return outcome.alert


@pytest.mark.parametrize(
    "record",
    [
        eve(AT, CLIENT, SERVER),
        eve(AT, CLIENT, SERVER, timestamp="2026-01-21T11:34:00.026168+0100", src_ip="::ffff:10.0.0.5", proto="6"),
        f"Jan 21 10:34:00 ids suricata[7]: {json.dumps(eve(AT, CLIENT, SERVER))}",
        fast(AT, CLIENT, SERVER),
        fast(AT, CLIENT, SERVER).replace("  [**]", "  [wDrop] [**]").replace("beacon", "[**] [Classification: x]"),
        notice(AT, CLIENT, SERVER),
        notice(AT, CLIENT, SERVER) | {"ts": "2026-01-21T10:34:00.026168Z", "_path": "notice"},
        {key.replace(".", "_"): value for key, value in notice(AT, CLIENT, SERVER).items()},
        TABLE,
        wazuh(AT + SECOND, data=eve(AT, ("10.0.0.5", "50000"), ("198.51.100.23", "443"))),
        wazuh(AT + SECOND, full_log=fast(AT, CLIENT, SERVER), data={"dstip": "198.51.100.23:443"}),
        {"_index": "wazuh-alerts", "_source": wazuh(AT, data=notice(AT, CLIENT, SERVER))},
        falco(AT, fd__name="10.0.0.5:50000->198.51.100.23:443", fd__l4proto="tcp"),
        falco(AT, fd__cip="10.0.0.5", fd__cport=50000, fd__sip="198.51.100.23", fd__sport=443, fd__l4proto="tcp"),
    ],
)
def test_every_sensor_names_the_same_connection_at_the_same_time(record):
    subject = one(record).subject
    assert (subject.at, subject.clues) == (AT, (FLOW,))


def test_falco_gives_a_process_without_its_placeholders():
    fields = {
        "proc__name": "Web Content",
        "proc__cmdline": "Web Content -x y",
        "proc__pid": -1,
        "proc__exepath": "<NA>",
    }
    alert = one(falco(AT, container__id="host", evt__type="execve", fd__name="/etc/shadow", **fields))
    process = ProcessClue(name="Web Content", arguments="-x y", starting=True)
    assert alert.subject.clues == (process, FileClue("/etc/shadow"))
    assert (alert.severity, alert.techniques, alert.subject.host) == ("medium", ("T1059.004",), "web1")


def test_wazuh_takes_the_kernels_time_from_an_audit_event():
    audit = {"pid": "412", "exe": "/usr/bin/cat", "cwd": "/etc/ssh", "file": {"name": "../shadow"}}
    subject = one(
        wazuh(AT + 2 * SECOND, full_log="type=SYSCALL msg=audit(1768991640.026:7):", data={"audit": audit})
    ).subject
    assert (subject.at, subject.delay) == (EPOCH + 26 * MS, 0)
    assert subject.clues == (ProcessClue(412, exe="/usr/bin/cat"), FileClue("/etc/shadow"))


def test_wazuh_takes_the_writer_and_the_peer_from_a_syslog_line():
    line = "Jan 21 10:34:00 db1 sshd[77]: Accepted password for root from 10.0.0.5 port 50000"
    decoded = {
        "predecoder": {"program_name": "sshd", "hostname": "db1"},
        "data": {"srcip": "10.0.0.5", "srcport": "50000"},
    }
    subject = one(wazuh(AT, full_log=line, **decoded)).subject
    assert (subject.host, subject.clues) == ("db1", (ProcessClue(77), FlowClue(End(*CLIENT))))


def test_fast_log_has_local_times_bare_ipv6_addresses_and_icmp_types():
    oslo = ZoneInfo("Europe/Oslo")
    line = fast(AT, ("2001:0db8:0000:0000:0000:0000:0000:0009", 128), ("2001:db8::1", 0), oslo)
    subject = one(line.replace("TCP", "IPv6-ICMP"), oslo).subject
    assert (subject.at, subject.clues) == (AT, (FlowClue(End("2001:db8::9"), End("2001:db8::1"), "icmp"),))
    assert one(line.partition("{")[0] + "[**] [Raw pkt: 00 01]").subject.clues == ()


def test_a_repeat_has_the_same_id_however_it_travelled():
    direct = falco(AT, proc__cmdline="sh")
    assert one(direct).id == one(dict(reversed(direct.items())) | {"uuid": "1", "tags": []}).id
    assert one(direct).id != one(falco(AT + 1, proc__cmdline="sh")).id
    assert one(TABLE).id == one(notice(AT, CLIENT, SERVER)).id
    assert one({"rule": "Mine", "id": 5}).id == one({"rule": "Mine", "id": "5"}).id


def test_a_storm_is_about_our_end_of_a_connection_or_else_its_client():
    def kinds(*flows):
        return len({one(eve(AT, *ends)).kind for ends in flows})

    assert kinds((CLIENT, SERVER), (SERVER, CLIENT), (("203.0.113.1", 60000), (CLIENT[0], 80))) == 1
    assert kinds((CLIENT, ("10.0.0.6", 22)), (("10.0.0.7", 22), CLIENT)) == 1
    assert kinds((CLIENT, SERVER), (("10.0.0.6", 50000), SERVER)) == 2


@pytest.mark.parametrize(
    "body",
    [
        json.dumps(RECORDS),
        json.dumps(RECORDS, indent=2),
        "".join(json.dumps(record, indent=2) for record in RECORDS),
        "\ufeff" + lines(*RECORDS).replace("\n", "\r\n\r\n"),
        lines(*RECORDS).encode("utf-16"),
        b"\0" * 64 + lines(*RECORDS).encode(),
    ],
    ids=["array", "indented array", "concatenated", "windows", "utf-16", "after copytruncate"],
)
def test_the_form_of_the_body_makes_no_difference(body):
    assert [reading.alert for reading in read(body)] == [one(record) for record in RECORDS]


def test_records_that_are_not_alerts_are_skipped():
    others = [
        {"timestamp": "2026-01-21T10:34:00+0000", "event_type": "stats", "stats": {"detect": {"alert": 24}}},
        {"ts": 1.5, "uid": "C1", "conn_state": "SF"},
        falco(AT, rule="Falco internal: metrics snapshot"),
        {"agent": {}, "manager": {}, "full_log": "an archived line"},
        TABLE.replace("notice", "conn"),
    ]
    assert read(lines(*others)) == [None] * 5


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (json.dumps(RECORDS[0])[:-1], "not valid JSON"),
        (json.dumps(RECORDS[0])[:50], "not valid JSON"),
        ('{\n  "rule": "x",\n  "tags": [\n', "not valid JSON"),
        (eve(AT, ("10.0.0.256", 1), SERVER), "src_ip"),
        (eve(AT, CLIENT, ("::1", 65536)), "dest_port"),
        (RECORDS[0] | {"time": "noon"}, "time: 'noon' is not a time"),
        (falco(AT, proc__pid="many"), "output_fields.proc.pid"),
        ({"rule": "Mine", "proces": {}}, "proces"),
        ({"hello": 1}, "'hello'"),
        (fast(AT, CLIENT, SERVER)[:-25], "cut short"),
        ("10:34:00.026168000: Warning A shell", "json_output"),
        (TABLE.rpartition("\n")[2], "#fields"),
        ('{"rule":' * 100_000, "nested too deeply"),
        ({"rule": "x" * 2**20}, "longer than 1 MiB"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_record_is_named_by_line_and_field_and_its_neighbours_are_kept(record, cause):
    before, fault, after = read(lines(RECORDS[1], record, RECORDS[2]))
    assert (fault.line, before.alert.sensor, after.alert.sensor) == (2, "suricata", "zeek")
    assert cause in fault.detail


def test_reading_stops_after_a_thousand_faults():
    outcomes = read("nonsense\n" * 100_000)
    assert (len(outcomes), outcomes[-1].detail) == (1001, "after 1,000 bad records, the rest was not read")


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(st.characters())
    | st.sampled_from(["\ud800\0", 2**63 - 2]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=3,
)


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    with open_store(tmp_path_factory.mktemp("graph")) as store:
        Intrusion().into(store)
        yield Reader(store)


@settings(max_examples=300)
@given(st.sampled_from(RECORDS), st.data())
def test_any_value_in_any_field_gives_an_alert_that_can_be_looked_up_or_a_rejection(reader, record, data):
    record = holder = json.loads(json.dumps(record))
    key = data.draw(st.sampled_from(sorted(holder)))
    while isinstance(holder[key], dict) and data.draw(st.booleans()):
        holder = holder[key]
        key = data.draw(st.sampled_from(sorted(holder)))
    holder[key] = data.draw(VALUES)
    (outcome,) = read(lines(record))
    if isinstance(outcome, Rejection):
        assert outcome.model_dump_json()
    elif outcome:
        assert len(outcome.alert.id) == len(outcome.alert.kind) == 24
        assert 0 <= outcome.alert.subject.at < 2**63
        resolution = Resolver(reader, {}).resolve(outcome.alert.subject, patient=False)
        assert match_view(reader, resolution).model_dump_json()


ENVELOPES = {
    "Splunk": lambda text: json.dumps({"preview": False, "result": {"_raw": text, "host": "sensor"}}),
    "Splunk's collector": lambda text: json.dumps({"time": 1, "sourcetype": "ids", "event": json.loads(text)}),
    "Elasticsearch": lambda text: json.dumps({"hits": {"hits": [{"_source": json.loads(text)}]}}, indent=1),
    "Elastic's integration": lambda text: json.dumps({"rule": {"name": "r"}, "event": {"original": text}}),
    "CSV": lambda text: 'host,_raw\r\n,"{}"\r\n'.format(text.replace('"', '""')),
    "gzip": lambda text: gzip.compress(text.encode()),
}


@pytest.mark.parametrize("envelope", ENVELOPES)
def test_an_alert_in_an_envelope_is_the_same_alert(envelope):
    for record in RECORDS:
        (reading,) = read(ENVELOPES[envelope](json.dumps(record)))
        assert reading.alert == read(json.dumps(record))[0].alert


def test_falcos_keys_may_have_underscores():
    record = falco(AT, proc__pid=201, proc__exepath="/usr/bin/curl")
    renamed = record | {"output_fields": {key.replace(".", "_"): it for key, it in record["output_fields"].items()}}
    assert read(json.dumps(renamed))[0].alert == read(json.dumps(record))[0].alert


def test_wazuhs_sysmon_alert_is_about_the_events_process():
    record = wazuh(AT, full_log=f"Jan 21 10:34:01 web1 sysmon[77]: {sysmon_xml()[0]}")
    (reading,) = read(json.dumps(record | {"predecoder": {"program_name": "sysmon"}}))
    assert reading.alert.subject.clues == (ProcessClue(200, ppid=100, exe="/usr/bin/curl", starting=True),)
