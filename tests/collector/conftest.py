import pytest

from tests.collector.guest import ARM64, Boot, kernels


@pytest.fixture(scope="session", params=[*kernels("6.1", "newest"), ARM64])
def played(request, tmp_path_factory):
    """Every scene, played once on each kernel by one and the same binary."""
    return Boot(tmp_path_factory.mktemp("scenes"), ["play_scenes.py"], *request.param).finish()


@pytest.fixture(scope="session")
def recording(played):
    return played.recording("scenes")


@pytest.fixture(scope="session", params=[*kernels("6.1"), ARM64])
def ruled(request, tmp_path_factory):
    """Process 1 stands in for a service manager, and stops the process whose pid the script writes to descriptor 3."""
    manager = "mkfifo /run/stop; {} 3>/run/stop & read -r pid </run/stop && kill -TERM $pid; wait $!"
    return Boot(tmp_path_factory.mktemp("rules"), ["play_rules.py"], *request.param, init=manager).finish()


@pytest.fixture(scope="session")
def judged(ruled):
    return ruled.recording("rules")


@pytest.fixture(scope="session")
def operated(tmp_path_factory):
    return Boot(tmp_path_factory.mktemp("operation"), ["operate.py"]).finish()
