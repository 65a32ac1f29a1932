"""A Kubernetes API server with its etcd. Alone it admits objects and runs none; `scheduling` gives DaemonSets pods."""

import json
import secrets
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tools.services.programs import listens, program
from tools.services.server import Server, free_port

_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "rules": [{"level": "Metadata", "resources": [{"group": "", "resources": ["pods", "pods/exec"]}]}],
}


class Etcd(Server):
    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def command(self) -> Sequence[str]:
        clients = [f"--listen-client-urls={self.url}", f"--advertise-client-urls={self.url}"]
        return [str(program("etcd")), *clients, f"--listen-peer-urls=http://127.0.0.1:{free_port()}"]

    def answers(self) -> bool:
        return listens(self.port)


class ApiServer(Server):
    def __init__(self, folder: Path, etcd: Etcd) -> None:
        super().__init__(folder)
        self._etcd = etcd
        self.certificate = folder / "certificates/apiserver.crt"
        self.kubeconfig = folder / "kubeconfig"
        self.audit_log = folder / "audit.log"
        self.tokens = {user: secrets.token_hex() for user in ("admin", "ann", "bob")}  # only the admin has any rights
        token = self.tokens["admin"]
        groups = {"admin": "system:masters"}
        users = (f"{secret},{user},{user},{groups.get(user, 'staff')}\n" for user, secret in self.tokens.items())
        (folder / "tokens.csv").write_text("".join(users))
        (folder / "audit-policy.json").write_text(json.dumps(_AUDIT_POLICY))
        subprocess.run(["openssl", "genrsa", "-out", folder / "accounts.key"], check=True, capture_output=True)
        cluster = {"server": f"https://127.0.0.1:{self.port}", "certificate-authority": str(self.certificate)}
        config = {
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "admin", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
        }
        self.kubeconfig.write_text(
            json.dumps({"apiVersion": "v1", "kind": "Config", "current-context": "test"} | config)
        )

    def command(self) -> Sequence[str]:
        return [
            str(program("kube-apiserver")),
            f"--etcd-servers={self._etcd.url}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={self.port}",
            "--cert-dir=certificates",
            "--token-auth-file=tokens.csv",
            "--audit-policy-file=audit-policy.json",
            f"--audit-log-path={self.audit_log}",
            "--authorization-mode=RBAC",
            "--service-account-issuer=test",
            "--service-account-key-file=accounts.key",
            "--service-account-signing-key-file=accounts.key",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--disable-admission-plugins=ServiceAccount",  # no controller makes each namespace's default account
        ]

    def answers(self) -> bool:
        try:
            return listens(self.port) and self.kubectl("get", "--raw", "/readyz") == "ok"
        except RuntimeError:
            return False

    def kubectl(self, *arguments: str, stdin: str | None = None) -> str:
        """Runs kubectl against the server, and treats a warning as a failure."""
        options = [f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.folder / 'cache'}", "--warnings-as-errors"]
        command = [str(program("kubectl")), *options, *arguments]
        result = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
        if result.returncode:
            raise RuntimeError(result.stderr)
        return result.stdout


@contextmanager
def control_plane(folder: Path) -> Iterator[ApiServer]:
    with Etcd(folder / "etcd") as etcd, ApiServer(folder / "api", etcd) as server:
        yield server


@contextmanager
def scheduling(server: ApiServer) -> Iterator[None]:
    """Runs the scheduler, and the controller of DaemonSets."""
    common = [f"--kubeconfig={server.kubeconfig}", "--leader-elect=false", "--secure-port=0"]
    programs = {"kube-scheduler": [], "kube-controller-manager": ["--controllers=daemonset"]}
    with ExitStack() as stack:
        for name, options in programs.items():
            log = stack.enter_context((server.folder / f"{name}.log").open("w"))
            process = stack.enter_context(subprocess.Popen([program(name), *common, *options], stderr=log))
            stack.callback(process.kill)
        yield
