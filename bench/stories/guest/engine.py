"""A stand-in for a container engine's API: each request on its socket runs one container with crun.

It is copied to the host on its own.
"""

import json
import socket
import subprocess
import sys
from pathlib import Path
from secrets import token_hex

BUNDLES = Path("/var/lib/containers")


def write_bundle(bundle: Path, command: list[str], uid: int, cgroup: str, volumes: dict[str, str]) -> None:
    """Writes a container on the host's network. `volumes` maps folders in the container to the host's."""
    for folder in "etc", "tmp":
        (bundle / "rootfs" / folder).mkdir(parents=True)
    (bundle / "rootfs/etc/resolv.conf").write_text(Path("/etc/resolv.conf").read_text())
    for folder in "bin", "lib", "lib64":
        (bundle / "rootfs" / folder).symlink_to(f"usr/{folder}")
    volumes = {"/usr": "/usr"} | volumes
    binds = [{"destination": to, "source": source, "options": ["bind"]} for to, source in volumes.items()]
    own = [{"destination": to, "type": kind} for to, kind in (("/proc", "proc"), ("/dev", "tmpfs"))]
    program = {"args": command, "cwd": "/", "env": ["PATH=/usr/bin"], "user": {"uid": uid, "gid": uid}}
    granted = ["CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_SETGID", "CAP_SETUID"] if uid == 0 else []
    specification = {
        "ociVersion": "1.0.0",
        "root": {"path": "rootfs"},
        "process": program | {"capabilities": dict.fromkeys(("bounding", "effective", "permitted"), granted)},
        "mounts": own + binds,
        "linux": {"cgroupsPath": f"/{cgroup}", "namespaces": [{"type": kind} for kind in ("pid", "mount", "ipc")]},
    }
    (bundle / "config.json").write_text(json.dumps(specification))


def run_container(order: dict[str, list[str]]) -> bytes:
    name = token_hex(32)
    volumes = {to: source for source, _, to in (bind.partition(":") for bind in order.get("Binds", []))}
    write_bundle(BUNDLES / name, order["Cmd"], 0, f"docker/{name}", volumes)
    command = ["crun", "run", "--bundle", str(BUNDLES / name), name]
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False).stdout


def serve(path: str) -> None:
    listener = socket.create_server(path, family=socket.AF_UNIX)
    Path(path).chmod(0o666)
    while True:
        with listener.accept()[0] as client:
            # curl sends a short request in one piece.
            order = json.loads(client.recv(65536).partition(b"\r\n\r\n")[2])
            client.sendall(b"HTTP/1.0 200 OK\r\n\r\n" + run_container(order))


if __name__ == "__main__":
    serve(sys.argv[1])
