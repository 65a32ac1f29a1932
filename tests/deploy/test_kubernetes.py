"""The manifests on a real API server, and their containers as a kubelet would start them."""

import json
import re
import shutil
import subprocess
import tomllib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import httpx
import pytest

from backtrail_graph.model.runs import LIVE
from tests.deploy.containers import ROOT, Machine, on_a_node, whole_stack
from tests.deploy.manifests import Kubelet, cluster_environment, service_account, workloads
from tests.deploy.pods import create_pod, delete_pod, start_pod
from tests.support.commands import eventually
from tests.support.fleet import stream  # noqa: F401
from tests.support.scene import Scene
from tools.services.server import free_port

pytestmark = pytest.mark.services

LAYOUTS = {
    "containerd": "/kubepods.slice/kubepods-pod{uid_}.slice/cri-containerd-{id}.scope",
    "cri-o": "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod{uid_}.slice/crio-{id}.scope/container",
    "k3s": "/kubepods/besteffort/pod{uid}/{id}",
}

# With the collector's password: may it read the events, or write a pod or a command?
TRESPASS = """
import os
from confluent_kafka import TopicPartition
from backtrail_ingest.kafka.settings import KafkaSettings

kafka = KafkaSettings(os.environ["BACKTRAIL_KAFKA"])
consumer = kafka.consumer("ingest", {"enable.auto.commit": False})
consumer.assign([TopicPartition("backtrail.events", number, 0) for number in range(12)])
producer = kafka.producer()
for topic in "backtrail.pods", "backtrail.control":
    producer.produce(topic, b"{}", b"key", on_delivery=lambda error, _: print(error and error.name()))
producer.flush()
while (error := consumer.poll(60).error()) and error.name() == "GROUP_AUTHORIZATION_FAILED":
    pass
print(error and error.name())
"""


def cgroup(layout, uid, container):
    return LAYOUTS[layout].format(uid=uid, uid_=uid.replace("-", "_"), id=container)


def test_every_pod_is_admitted_and_only_the_collector_needs_the_host(cluster):
    pods = workloads(cluster)
    assert set(pods) == {"api", "ingest", "pods", "topics", "retention", "kafka", "neo4j", "postgres", "collector"}
    cluster.kubectl("create", "--dry-run=server", "-f-", stdin="".join(map(json.dumps, pods.values())))

    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert pods["api"]["spec"]["containers"][0]["image"] == f"registry.test/team/backtrail:{version}"
    pods["collector"]["metadata"]["namespace"] = "backtrail"
    with pytest.raises(RuntimeError, match="violates PodSecurity"):
        cluster.kubectl("create", "--dry-run=server", "-f-", stdin=json.dumps(pods["collector"]))


def test_the_ingress_leads_no_request_for_metrics_to_a_pod(cluster):
    (rule,) = json.loads(cluster.kubectl("get", "ingress", "api", "-nbacktrail", "-ojson"))["spec"]["rules"]
    services = {path["path"]: path["backend"]["service"]["name"] for path in rule["http"]["paths"]}
    service = json.loads(cluster.kubectl("get", "service", services["/metrics"], "-nbacktrail", "-ojson"))
    assert "selector" not in service["spec"]


def add_node(cluster, name, architecture):
    labels = {"kubernetes.io/os": "linux", "kubernetes.io/arch": architecture}
    node = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}}
    cluster.kubectl("create", "-f-", stdin=json.dumps(node | {"status": {"nodeInfo": {"architecture": architecture}}}))


def add_prometheus_operator(cluster):
    """Its kinds, with no schema, and a Prometheus that selects rules as kube-prometheus-stack's does."""
    group, schema = "monitoring.coreos.com", {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    versions = [{"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}]
    kinds = {"Prometheus": "prometheuses", "PrometheusRule": "prometheusrules", "PodMonitor": "podmonitors"}
    for kind, plural in kinds.items():
        spec = {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": versions}
        definition = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "spec": spec}
        cluster.kubectl("create", "-f-", stdin=json.dumps(definition | {"metadata": {"name": f"{plural}.{group}"}}))
    cluster.kubectl("wait", "crd", "--all", "--for=condition=Established")
    prometheus = {"apiVersion": f"{group}/v1", "kind": "Prometheus", "metadata": {"name": "main"}}
    spec = {"ruleSelector": {"matchLabels": {"release": "watchers"}}}
    cluster.kubectl("create", "-f-", stdin=json.dumps(prometheus | {"spec": spec}))


def test_deploying_again_keeps_the_secrets_replaces_the_images_and_finds_prometheus(cluster):
    for architecture in "amd64", "arm64", "s390x":
        add_node(cluster, architecture, architecture)
    add_prometheus_operator(cluster)
    docker, builds = cluster.folder / "docker", cluster.folder / "builds"  # there is no engine to build with
    docker.write_text(f'#!/bin/sh\necho "$*" >>{builds}\n')
    docker.chmod(0o755)
    before = cluster.kubectl("get", "secrets", "-A", "-ojson"), workloads(cluster)
    cluster.script("deploy", "--build", "bundled", "registry.test/team", "ui.test")
    cluster.kubectl("delete", "nodes", "--all")

    assert cluster.kubectl("get", "secrets", "-A", "-ojson") == before[0]
    assert builds.read_text().count("--platform linux/amd64,linux/arm64 ") == 2
    for name, pod in workloads(cluster).items():
        assert pod["spec"]["imagePullSecrets"] == [{"name": "registry"}]
        image, old_image = (it["spec"]["containers"][0]["image"] for it in (pod, before[1][name]))
        if name not in ("kafka", "neo4j", "postgres"):
            assert image != old_image
            assert f"--tag {image} " in builds.read_text()
    labelled = cluster.kubectl("get", "podmonitors,prometheusrules", "-nbacktrail", "-lrelease=watchers", "-oname")
    assert len(labelled.split()) == 2


def test_the_external_overlay_is_admitted_with_its_optional_components(cluster, tmp_path):
    overlay = shutil.copytree(ROOT / "k8s", tmp_path / "k8s") / "overlays/external"
    settings = overlay / "kustomization.yaml"
    settings.write_text(settings.read_text().replace("# - ../../components/", "- ../../components/"))
    rendered = cluster.kubectl("kustomize", str(overlay)).replace("name: topics\n  namespace", "name: new\n  namespace")
    applied = cluster.kubectl("apply", "--dry-run=server", "-f-", stdin=rendered)
    assert "deployment.apps/archive created" in applied
    assert all(word in rendered for word in ("mountPath: /host/root", "mountPath: /host/etc", "DAC_READ_SEARCH"))
    assert "statefulset" not in applied


def test_preflight_reports_each_node(cluster):
    outcomes = {"fit": {"exitCode": 0}, "unfit": {"exitCode": 1, "message": "no BTF\n\x1b[2J"}}
    for name in outcomes:
        add_node(cluster, name, "amd64")

    def jobs():
        return json.loads(cluster.kubectl("get", "jobs", "-nbacktrail-nodes", "-ojson"))["items"]

    with ThreadPoolExecutor() as pool:
        report = pool.submit(cluster.script, "preflight", "registry.test", status=1)
        eventually(lambda: len(jobs()) == 2 or report.done())
        for job in jobs():
            pod, node = job["spec"]["template"], job["spec"]["template"]["spec"]["nodeName"]
            pod["metadata"] |= {"name": node, "namespace": "backtrail-nodes"}
            cluster.kubectl("create", "-f-", stdin=json.dumps(pod | {"apiVersion": "v1", "kind": "Pod"}))
            status = {"status": {"containerStatuses": [{"name": "main", "state": {"terminated": outcomes[node]}}]}}
            cluster.kubectl(
                "patch", "pod", node, "-nbacktrail-nodes", "--subresource=status", f"-p{json.dumps(status)}"
            )
    assert report.result().stdout.splitlines() == [
        "fit: can run the collector",
        'unfit: cannot run the collector: "no BTF \\x1b[2J"',
    ]
    cluster.kubectl("delete", "jobs", "-nbacktrail-nodes", "--all")


def test_pods_appear_on_their_processes_however_brief_or_late(cluster, stream, store, backtrail, tmp_path):  # noqa: F811
    scene, expected, port = Scene(), {}, free_port()

    def run_in(name, layout, uid):
        container = f"{len(expected):x}" * 64
        process = scene.process("/bin/app", cgroup=cgroup(layout, uid, container).encode(), container=container)
        expected[scene.id(process)] = name, "default", ["app=shop"], f"{name}:1"
        return f"{layout}://{container}"

    def described():
        facts = {node.id: node.facts for node in store.nodes(expected).values()}
        return {node: (it.pod, it.pod_namespace, it.pod_labels, it.image) for node, it in facts.items()}

    static = "0123456789abcdef" * 2
    create_pod(cluster, "static", {"kubernetes.io/config.mirror": static})
    start_pod(cluster, "static", run_in("static", "containerd", static), image=f"sha256:{'0' * 64}")
    watch = "pods", "--service-account", service_account(cluster, tmp_path, "pods"), f"--listen=127.0.0.1:{port}"
    with backtrail.running(*watch, env=cluster_environment(cluster)):
        eventually(lambda: subprocess.run(["curl", "-sf", f"127.0.0.1:{port}/readyz"]).returncode == 0)
        for layout in LAYOUTS:  # gone before ingest starts
            start_pod(cluster, layout, run_in(layout, layout, create_pod(cluster, layout)))
            delete_pod(cluster, layout)
        late = run_in("late", "k3s", create_pod(cluster, "late"))
        stream.send(scene.cut())
        with stream.ingesting(store):
            eventually(lambda: ("late", "default", ["app=shop"], None) in described().values())
            start_pod(cluster, "late", late)
            eventually(lambda: described() == expected)
    (run,) = store.runs()
    assert (run.dataset, [(span.low, span.high) for span in run.spans]) == (LIVE, [(0, 0)])


@whole_stack
@pytest.mark.guest
def test_the_bundled_stack_records_a_node(cluster, tmp_path):
    kubelet, pods = Kubelet(cluster, tmp_path), workloads(cluster)
    containers = {name: kubelet.container(pod) for name, pod in pods.items()}
    # Each pod would have an address of its own.
    containers["pods"].arguments[-1], containers["pods"].probe[-1] = "--listen=0.0.0.0:8753", "127.0.0.1:8753/readyz"
    container_id = "f" * 64
    group = cgroup("containerd", create_pod(cluster, "cart"), container_id)
    start_pod(cluster, "cart", f"containerd://{container_id}")

    with Machine(tmp_path) as machine:
        machine.admit(cluster.port)
        for names, job in (
            (("kafka", "neo4j", "postgres"), containers["topics"]),
            (("ingest", "pods"), kubelet.container(pods["api"], "initContainers")),
            (("api",), containers["retention"]),
        ):
            for name in names:
                machine.start(containers[name])
            for name in names:
                machine.await_ready(containers[name])
            machine.run(job)

        publish = "backtrail rules profile lspp | backtrail rules publish all -"
        machine.run(containers["api"].running("sh", "-c", publish))
        said = on_a_node(containers["collector"], "collector.sh", group, within=machine.inside, options=["-f", "9092"])
        assert "will not see" not in said
        assert int(re.search(r"CapEff:\s(\w+)", said)[1], 16).bit_count() == len(containers["collector"].capabilities)

        headers = {"Authorization": f"Bearer {(tmp_path / 'api/secrets/BACKTRAIL_TOKEN').read_text()}"}
        url = f"http://127.0.0.1:{machine.publish(8750)}/api/v1/trace/"
        with httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as api:
            eventually(lambda: "collector has stopped" in api.get("forward?select=file:/tmp/third").text)
            trace = api.get("backward?select=file:/tmp/third&all=true").json()
        assert {"/etc/passwd", "/tmp/first", "/tmp/second"} <= {it.get("path") for it in trace["nodes"]}
        copies = [it for it in trace["nodes"] if it.get("exe") == "/usr/bin/cp"]
        assert [(it["host"], it["pod"], it["pod_labels"], it["image"]) for it in copies] == [
            (kubelet.node, "cart", ["app=shop"], "cart:1")
        ] * 3

        assert "1 of 1 hosts" in machine.run(containers["api"].running("backtrail", "rules", "list"))
        assert "1 workers share 12 partitions" in machine.run(containers["api"].running("backtrail", "doctor"))
        password = (tmp_path / "collector/secrets/BACKTRAIL_COLLECTOR_KAFKA_SASL_PASSWORD").read_text()
        stolen = {"BACKTRAIL_KAFKA_SASL_USERNAME": "collector", "BACKTRAIL_KAFKA_SASL_PASSWORD": password}
        trespasser = replace(containers["ingest"], environment=containers["ingest"].environment | stolen)
        refusals = machine.run(trespasser.running("/opt/backtrail/bin/python", "-c", TRESPASS)).split()
        assert refusals == ["TOPIC_AUTHORIZATION_FAILED"] * 3


@whole_stack
@pytest.mark.guest
def test_a_node_that_cannot_run_it_stays_up_and_unready_and_says_why(cluster, tmp_path):
    collector = Kubelet(cluster, tmp_path).container(workloads(cluster)["collector"])
    said = on_a_node(collector, "unfit.sh", options=["-a", "lockdown=confidentiality"])
    assert "lockdown=integrity" in said
    assert said.split()[-1] == "unready"
