"""Makes the guest a real node, with containerd, runc, a pod network and a kubelet."""

import json
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

from bench.fleet.image_archive import write_image
from tests.deploy.containers import ROOT
from tools.services.programs import program
from tools.services.server import free_port

NODE = "localhost"
"""The API server reaches a kubelet by the name of its node."""

GATEWAY = "10.88.0.1"
SHOP_IMAGE, PAUSE_IMAGE = "registry.test/shop:1", "registry.test/pause:1"

CONTAINERD = f"""
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{PAUSE_IMAGE}"
"""
NETWORK = {
    "cniVersion": "1.0.0",
    "name": "pods",
    "plugins": [
        {
            "type": "bridge",
            "bridge": "cni0",
            "isGateway": True,
            "ipam": {"type": "host-local", "subnet": "10.88.0.0/16"},
        }
    ],
}
KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "resolvConf": "",
    "makeIPTablesUtilChains": False,
    "localStorageCapacityIsolation": False,
    "evictionHard": {"memory.available": "10Mi"},
    "imageGCHighThresholdPercent": 100,
    "runtimeRequestTimeout": "10m",
}


def write_workload_images(folder):
    """The shop's program is dash, with its C library at a path that the node does not have."""
    root = folder / "root"
    files = {
        "bin/busybox": "/bin/busybox",
        "app/server": "/bin/dash",
        "app/lib/libc.so.6": "/lib/x86_64-linux-gnu/libc.so.6",
        "lib64/ld-linux-x86-64.so.2": "/lib64/ld-linux-x86-64.so.2",
    }
    for target, source in files.items():
        (root / target).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, root / target)
    (root / "app/prices").write_text("tea: 3\n")
    write_image(folder / "shop.tar", root, {"Env": ["PATH=/bin", "LD_LIBRARY_PATH=/app/lib"]}, SHOP_IMAGE, "amd64")
    write_image(folder / "pause.tar", root, {"Entrypoint": ["/bin/busybox", "sleep", "1d"]}, PAUSE_IMAGE, "amd64")


def lay_out(folder, cluster, kubelet_port):
    (folder / "bin").mkdir()
    neighbours = {"containerd": ["ctr", "containerd-shim-runc-v2"], "bridge": ["host-local", "loopback"]}
    for path in map(program, ("kubelet", "runc", "containerd", "bridge")):
        for name in (path.name, *neighbours.get(path.name, ())):
            shutil.copy(path.with_name(name), folder / "bin")
    shutil.copy(Path(__file__).with_name("node.sh"), folder)
    write_workload_images(folder)
    (folder / "containerd.toml").write_text(CONTAINERD)
    (folder / "pods.conflist").write_text(json.dumps(NETWORK))
    (folder / "kubelet.json").write_text(json.dumps(KUBELET | {"port": kubelet_port}))
    (folder / "kubeconfig").write_text(cluster.kubectl("config", "view", "--flatten"))


@contextmanager
def running_node(folder, cluster, kafka_port, collector_image):
    """Yields the guest's process. The logs of containerd, the kubelet and the pods are left in `folder`."""
    kubelet_port = free_port()
    lay_out(folder, cluster, kubelet_port)
    shutil.copy(collector_image, folder / "collector.tar")
    ports = ["-f", cluster.port, "-f", kafka_port, "-F", kubelet_port]
    command = [ROOT / "tools/guest", "-k", "6.12", "-t", 1500, *ports, folder, "bash", "node.sh", kafka_port]
    with (folder / "log").open("w") as log, subprocess.Popen(map(str, command), stdout=log, stderr=log) as guest:
        try:
            yield guest
        finally:
            (folder / "stop").touch()
