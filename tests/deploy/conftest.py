import pytest

from tests.deploy.containers import ROOT
from tests.deploy.manifests import run_script
from tools.services.kubernetes import control_plane


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A real API server, on which `k8s/deploy bundled` has run. Its `script` runs one of k8s/ against it."""
    with control_plane(tmp_path_factory.mktemp("cluster")) as server:

        def script(name, *arguments, status=0):
            return run_script(server, ROOT / "k8s" / name, *arguments, status=status)

        server.script = script
        assert "create the Secret topics" in script("deploy", "external", "registry.test", "ui.test", status=2).stderr
        assert "Warning" not in script("deploy", "bundled", "registry.test/team", "ui.test").stderr
        yield server
