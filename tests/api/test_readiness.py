"""The readiness probe fails while the data folder's disk has no room."""

import shutil

from fastapi.testclient import TestClient

from backtrail_api.app import create_app
from backtrail_api.database import open_database
from backtrail_api.routes import probes
from backtrail_api.settings import Settings


def test_a_full_disk_is_not_ready(tmp_path, store, monkeypatch):
    with open_database(Settings(data=tmp_path)) as database:
        client = TestClient(create_app(database, store), "http://127.0.0.1")
        assert client.get("/readyz").status_code == 200
        monkeypatch.setattr(probes, "_LEAST_FREE_BYTES", shutil.disk_usage(tmp_path).total)
        response = client.get("/readyz")
    assert (response.status_code, "is full" in response.json()["detail"]) == (503, True)
