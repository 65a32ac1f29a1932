"""The DaemonSet on a real node: its image under containerd and a kubelet, sending to Kafka 4 with SCRAM over TLS.

The image is built from the committed files, unless COLLECTOR_IMAGE names an archive of it.
"""

import json
import os
import shutil
import time
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import pytest
from confluent_kafka.admin import AdminClient, ScramCredentialInfo, ScramMechanism, UserScramCredentialUpsertion

from backtrail_graph.stores import open_store
from backtrail_graph.tracking.find import find
from backtrail_graph.tracking.reader import Reader
from backtrail_graph.tracking.selectors import parse_selector
from bench.fleet.images import build_image
from tests.collector.test_kafka import make_certificate
from tests.deploy.containers import ROOT
from tests.deploy.manifests import cluster_environment, run_script, service_account
from tests.deploy.node import GATEWAY, NODE, SHOP_IMAGE, running_node
from tests.support.commands import Backtrail, eventually
from tools.services.kafka import Kafka
from tools.services.kubernetes import control_plane, scheduling
from tools.services.server import free_port

pytestmark = [pytest.mark.guest, pytest.mark.long, pytest.mark.timeout(3000)]

PASSWORD = "a-password-for-the-tests-only"
SCRAM = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
COMMAND = "/bin/busybox", "cp", "/app/prices", "/app/taken"


@contextmanager
def scram_broker(folder):
    """It has no authorizer, and makes any topic that a client asks for, as Kafka does by default."""
    nodes, servers = free_port(), free_port()
    settings = {
        "listeners": f"{{plain}},{{controller}},NODES://127.0.0.1:{nodes},SERVERS://127.0.0.1:{servers}",
        "advertised.listeners": f"{{plain}},NODES://{GATEWAY}:{nodes},SERVERS://127.0.0.1:{servers}",
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,NODES:SASL_SSL,SERVERS:SASL_SSL",
        "sasl.enabled.mechanisms": "SCRAM-SHA-512",
        "listener.name.nodes.scram-sha-512.sasl.jaas.config": SCRAM,
        "listener.name.servers.scram-sha-512.sasl.jaas.config": SCRAM,
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": str(make_certificate(folder, GATEWAY)),
    }
    with Kafka(folder / "kafka", settings) as broker:
        broker.nodes_port, broker.certificate = nodes, folder / "certificate.pem"
        broker.admin = AdminClient({"bootstrap.servers": broker.address})
        kind = ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096)
        users = [UserScramCredentialUpsertion(name, kind, PASSWORD.encode()) for name in ("collector", "server")]
        for outcome in broker.admin.alter_user_scram_credentials(users).values():
            outcome.result(60)
        variables = {"TLS_ENABLED": "true", "TLS_CA_FILE": str(broker.certificate), "SASL_MECHANISM": "SCRAM-SHA-512"}
        variables |= {"SASL_USERNAME": "server", "SASL_PASSWORD": PASSWORD}
        broker.environment = {f"BACKTRAIL_KAFKA_{name}": value for name, value in variables.items()}
        broker.environment["BACKTRAIL_KAFKA"] = f"127.0.0.1:{servers}"
        yield broker


def deploy(cluster, broker, folder):
    """Follows the manual's steps for a Kafka of one's own."""
    shutil.copy(ROOT / "pyproject.toml", folder)
    settings = shutil.copytree(ROOT / "k8s", folder / "k8s") / "overlays/external/kustomization.yaml"
    settings.write_text(settings.read_text().replace("kafka.example.com:9093", f"{GATEWAY}:{broker.nodes_port}"))
    cluster.kubectl("apply", "-f", str(folder / "k8s/base/namespaces.yaml"))
    for name in "topics", "workers", "api":
        cluster.kubectl("create", "secret", "generic", name, "-nbacktrail")
    password = f"--from-literal=BACKTRAIL_COLLECTOR_KAFKA_SASL_PASSWORD={PASSWORD}"
    authority = f"--from-file=kafka-ca.crt={broker.certificate}"
    cluster.kubectl("create", "secret", "generic", "collector", "-nbacktrail-nodes", password, authority)
    run_script(cluster, folder / "k8s/deploy", "external", "registry.example.com", "ui.test")


def run_pod(cluster, name, script):
    container = {"name": "main", "image": SHOP_IMAGE, "command": ["/app/server", "-c", script]}
    spec = {"nodeName": NODE, "restartPolicy": "Never", "containers": [container]}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": "shop"}, "spec": spec}
    cluster.kubectl("create", "-f-", stdin=json.dumps(pod))


def nodes_of(data, selector):
    with open_store(data) as store:
        return find(Reader(store), parse_selector(selector), 100).nodes


def play(cluster, broker, backtrail, folder, wait):
    """Runs the pods in their order, and returns what could only be seen meanwhile."""

    def field(path, *names):
        return cluster.kubectl("get", *names, f"-ojsonpath={{{path}}}")

    def on_the_node(*command):
        return cluster.kubectl("exec", "-nbacktrail-nodes", "daemonset/collector", "--", *command)

    cluster.kubectl("create", "namespace", "shop")
    for user, resources in ("ann", "pods,pods/exec"), ("bob", "pods"):
        cluster.kubectl("create", "role", user, "-nshop", "--verb=get,create", f"--resource={resources}")
        cluster.kubectl("create", "rolebinding", user, "-nshop", f"--role={user}", f"--user={user}")
    run_pod(cluster, "older", "/bin/busybox sleep 1d; exit")
    wait("the first pod", lambda: field(".status.phase", "pod/older", "-nshop") == "Running")
    wait("the images", (folder / "node/imported").exists)

    cluster.kubectl("label", "node", NODE, "backtrail/collector-")
    wait("the DaemonSet", lambda: field(".status.numberReady", "daemonset/collector", "-nbacktrail-nodes") == "1")
    seen = SimpleNamespace(status=on_the_node("cat", "/proc/self/status"))
    seen.log = cluster.kubectl("logs", "-nbacktrail-nodes", "daemonset/collector")
    seen.early_topics = set(broker.admin.list_topics(timeout=60).topics)

    backtrail("topics", "--partitions=1", "--collector-user=collector", "--server-user=server")
    account = service_account(cluster, folder / "account", "pods")
    with (
        backtrail.running("pods", "--service-account", account, env=cluster_environment(cluster)),
        backtrail.running("ingest"),
    ):
        run_pod(cluster, "brief", "read line </app/prices; echo $line >/app/receipt")
        with pytest.raises(RuntimeError, match=r'"bob" cannot .*pods/exec'):
            cluster.kubectl(f"--token={cluster.tokens['bob']}", "exec", "-nshop", "older", "--", *COMMAND)
        cluster.kubectl(f"--token={cluster.tokens['ann']}", "exec", "-nshop", "older", "--", *COMMAND)
        wait("the brief pod", lambda: field(".status.phase", "pod/brief", "-nshop") == "Succeeded")
        cluster.kubectl("delete", "pod/brief", "-nshop", "--wait=false")
        wait("its file", lambda: nodes_of(backtrail.data, "file:/app/receipt"))
        wait("the images' names", lambda: all(it.facts.image for it in nodes_of(backtrail.data, "exe:/app/server")))
    shutil.copy(cluster.audit_log, folder)
    return seen


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    image = os.environ.get("COLLECTOR_IMAGE") or build_image("collector", "amd64")
    folder, began = tmp_path_factory.mktemp("cluster"), time.monotonic()
    (folder / "node").mkdir()
    with control_plane(folder) as cluster, scheduling(cluster), scram_broker(folder) as broker, ExitStack() as stack:
        deploy(cluster, broker, folder)
        guest = stack.enter_context(running_node(folder / "node", cluster, broker.nodes_port, image))

        def wait(what, check):
            eventually(lambda: check() or guest.poll() is not None or time.sleep(2), 600)
            assert guest.poll() is None, (folder / "node/log").read_text()
            print(f"{what}: after {time.monotonic() - began:.0f} s", flush=True)

        backtrail = Backtrail(folder / "data", broker.environment)
        seen = play(cluster, broker, backtrail, folder, wait)
    seen.backtrail, seen.audit_log = backtrail, folder / "audit.log"
    return seen


def test_the_daemonset_is_ready_under_the_default_seccomp_profile_with_no_blind_spot(node):
    assert "Seccomp:\t2\n" in node.status
    assert "can run the collector with BPF-LSM" in node.log
    assert "Traces will say" not in node.log


def test_a_collector_that_starts_first_creates_no_topic(node):
    assert "backtrail.events" not in node.early_topics


def test_a_short_lived_pod_is_traced_with_its_name_namespace_and_image(node):
    trace = node.backtrail.json("trace", "backward", "file:/app/receipt")
    (writer,) = (it for it in trace["nodes"] if it.get("exe") == "/app/server")
    assert (writer["host"], writer["pod"], writer["pod_namespace"], writer["image"]) == (
        NODE,
        "brief",
        "shop",
        SHOP_IMAGE,
    )
    assert "/app/prices" in {it.get("path") for it in trace["nodes"]}


def test_a_container_that_is_older_than_the_collector_has_its_own_paths(node):
    (older,) = (it for it in nodes_of(node.backtrail.data, "exe:/app/server") if it.facts.pod == "older")
    trace = node.backtrail.json("trace", "backward", f"id:{older.id}", "--all", "--depth=1")
    assert {"/app/server", "/app/lib/libc.so.6"} <= {it.get("path") for it in trace["nodes"]}
    for library in nodes_of(node.backtrail.data, "file:/app/lib/libc.so.6"):
        assert all(name.namespace for name in library.names if name.path == b"/app/lib/libc.so.6")


def test_kubectl_exec_traces_back_to_the_user_who_ran_it(node):
    node.backtrail("import", node.audit_log)
    trace = node.backtrail.json("trace", "backward", "file:/app/taken")
    nodes = {it["id"]: it for it in trace["nodes"]}
    entry = nodes[trace["entry_points"][0]["node"]]
    assert (entry["account"], entry["request"]) == ("ann", f"exec in shop/older: {' '.join(COMMAND)}")
    assert "bob" not in json.dumps(trace)
