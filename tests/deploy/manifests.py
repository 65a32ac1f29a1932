"""Reads containers out of a cluster and out of the Compose file, as a kubelet and an engine would."""

import base64
import json
import os
import subprocess
from pathlib import Path

from tests.deploy.containers import ROOT, Container
from tools.services.programs import program


def run_script(cluster, path, *arguments, status=0):
    """Runs one of k8s/ against the cluster. Programs in the cluster's folder come first on its path."""
    folders = f"{cluster.folder}:{program('kubectl').parent}:{os.environ['PATH']}"
    environment = os.environ | {"PATH": folders, "KUBECONFIG": str(cluster.kubeconfig), "HOME": str(cluster.folder)}
    result = subprocess.run([path, *arguments], env=environment, capture_output=True, text=True)
    assert result.returncode == status, result.stderr
    return result


def workloads(cluster):
    """Each pod template, by name, with its namespace and its volume claims filled in."""
    found = cluster.kubectl("get", "deployments,statefulsets,daemonsets,jobs,cronjobs", "-A", "-o", "json")
    pods = {}
    for item in json.loads(found)["items"]:
        pod = item["spec"].get("jobTemplate", item)["spec"]["template"]["spec"]
        for claim in item["spec"].get("volumeClaimTemplates", ()):
            pod["volumes"].append({"name": claim["metadata"]["name"], "persistentVolumeClaim": {"claimName": "any"}})
        metadata = {key: item["metadata"][key] for key in ("name", "namespace")}
        pods[metadata["name"]] = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod}
    return pods


class Kubelet:
    node = "node-1"

    def __init__(self, cluster, folder):
        self._cluster, self._folder = cluster, folder
        objects = json.loads(cluster.kubectl("get", "configmaps,secrets", "-A", "-o", "json"))["items"]
        self._data = {
            (it["metadata"]["namespace"], it["kind"], it["metadata"]["name"]): it.get("data") for it in objects
        }

    def container(self, pod, kind="containers"):
        name, namespace, (spec,) = pod["metadata"]["name"], pod["metadata"]["namespace"], pod["spec"][kind]
        environment = {}
        for source in spec.get("envFrom", ()):
            environment |= self._data[namespace, "ConfigMap", source["configMapRef"]["name"]]
        environment |= {it["name"]: it.get("value", self.node) for it in spec.get("env", ())}
        volumes = {volume["name"]: volume for volume in pod["spec"].get("volumes", ())}
        mounts = {
            mount["mountPath"]: (self._volume(name, namespace, volumes[mount["name"]]), mount.get("readOnly", False))
            for mount in spec.get("volumeMounts", ())
        }
        if pod["spec"]["automountServiceAccountToken"]:
            account = service_account(self._cluster, self._folder / name / "account", pod["spec"]["serviceAccountName"])
            mounts["/var/run/secrets/kubernetes.io/serviceaccount"] = account, True
            environment |= cluster_environment(self._cluster)
        security = pod["spec"].get("securityContext", {}) | spec["securityContext"]
        assert (security["readOnlyRootFilesystem"], security["capabilities"]["drop"]) == (True, ["ALL"])
        added = security["capabilities"].get("add", [])
        command = spec.get("command"), spec.get("args", [])
        return Container(
            name, spec["image"], *command, environment, security.get("runAsUser"), mounts, added, _probe(spec)
        )

    def _volume(self, pod, namespace, volume):
        if "hostPath" in volume:
            return Path(volume["hostPath"]["path"])
        folder = self._folder / pod / volume["name"]
        folder.mkdir(parents=True, exist_ok=True)
        if "secret" in volume:
            for name, content in self._data[namespace, "Secret", volume["secret"]["secretName"]].items():
                (folder / name).write_bytes(base64.b64decode(content))
        if "configMap" in volume:
            for name, content in self._data[namespace, "ConfigMap", volume["configMap"]["name"]].items():
                (folder / name).write_text(content)
        return folder


def service_account(cluster, folder, name):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "token").write_text(cluster.kubectl("create", "token", name, "--namespace=backtrail"))
    (folder / "ca.crt").write_bytes(cluster.certificate.read_bytes())
    return folder


def cluster_environment(cluster):
    return {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(cluster.port)}


def _probe(spec):
    ports = {port["name"]: port["containerPort"] for port in spec.get("ports", ())}
    match spec.get("readinessProbe"):
        case {"httpGet": {"path": path, "port": port}}:
            return ["curl", "--silent", "--fail", f"http://127.0.0.1:{ports[port]}{path}"]
        case {"tcpSocket": {"port": port}}:
            return ["bash", "-c", f": </dev/tcp/127.0.0.1/{ports[port]}"]
        case {"exec": {"command": command}}:
            return command
    return None


def compose_services():
    command = [program("docker-compose"), "--profile=*", "config", "--format=json"]
    return json.loads(subprocess.run(command, cwd=ROOT, check=True, capture_output=True).stdout)["services"]


def compose_container(name, service, folder):
    assert (service["read_only"], service["cap_drop"]) == (True, ["ALL"])
    mounts = {it.partition(":")[0]: (folder / f"{name}-tmp", False) for it in service["tmpfs"]}
    mounts |= {it["target"]: (folder / it["source"], it.get("read_only", False)) for it in service["volumes"]}
    for source, _ in mounts.values():
        if source.is_relative_to(folder):
            source.mkdir(parents=True, exist_ok=True)
    user = int(service["user"].partition(":")[0]) if "user" in service else None
    command = service.get("entrypoint"), service.get("command") or []
    probe = service.get("healthcheck", {}).get("test", [])[1:]
    environment = service.get("environment", {})
    return Container(name, service["image"], *command, environment, user, mounts, service.get("cap_add", []), probe)
