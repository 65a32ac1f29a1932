import pytest
import sqlalchemy
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from sqlalchemy import text

from backtrail_api.database import REVISION, Database, open_database
from backtrail_api.database.tables import Table
from backtrail_api.settings import Settings
from tests.api.support import serving
from tests.support.commands import eventually
from tools.services.server import free_port


def test_the_migrations_make_exactly_the_tables(tmp_path, database_url):
    with open_database(Settings(data=tmp_path, database=database_url)) as database, database.reading() as session:
        # Each database has a text index of its own kind, which the tables do not describe.
        options = {"include_name": lambda name, *_: not (name or "").startswith("alert_trigrams")}
        assert compare_metadata(MigrationContext.configure(session.connection(), opts=options), Table.metadata) == []
        assert database.revision() == REVISION


def test_replicas_may_migrate_at_the_same_moment(backtrail, database_url):
    backtrail.env = {"BACKTRAIL_DATABASE": database_url or ""}
    with backtrail.running("migrate") as one, backtrail.running("migrate") as other:
        assert (one.wait(), other.wait()) == (0, 0)


def test_an_old_replica_starts_on_a_newer_database(tmp_path):
    with open_database(Settings(data=tmp_path)) as database, database.writing() as session:
        session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with open_database(Settings(data=tmp_path)) as database:
        assert database.revision() == "9999"


@pytest.mark.parametrize(("scheme", "status", "cause"), [("postgresql", 3, "cannot use"), ("mysql", 2, "must look")])
def test_a_wrong_address_is_explained_without_its_password(backtrail, scheme, status, cause):
    backtrail.env = {"BACKTRAIL_DATABASE": f"{scheme}://ann:hunter2@127.0.0.1:{free_port()}/cases"}
    message = backtrail("migrate", status=status).stderr
    assert (cause in message, "hunter2" in message) == (True, False)


def test_the_api_says_when_postgres_is_down_and_comes_back_with_it(tmp_path, postgres_server, postgres_url):
    with serving(tmp_path, database=postgres_url) as api:
        (alert,) = api.submit({"rule": "Before the crash"})
        postgres_server.stop()
        try:
            assert api.post("alerts", json={"rule": "During"}).status_code == 503
            assert api.get(f"{api.origin}/readyz").status_code == 503
            metrics = api.get(f"{api.origin}/metrics").text
        finally:
            postgres_server.start()
        assert "backtrail_api_database_up 0.0" in metrics
        assert 'backtrail_api_requests_total{operation="post_alerts",status="503"}' in metrics
        eventually(lambda: api.get(f"alerts/{alert}").is_success)


def test_a_stored_storm_of_mixed_severity_is_split(tmp_path, database_url):
    with Database(Settings(data=tmp_path, database=database_url)) as database:
        with database.writing() as session:
            config = Config(attributes={"connection": session.connection()})
            config.set_main_option("script_location", "backtrail_api.database:migrations")
            command.upgrade(config, "0002")
            alerts = sqlalchemy.Table("alerts", sqlalchemy.MetaData(), autoload_with=session.connection())
            blank = dict.fromkeys(("sensor", "rule", "message", "raw", "status", "quality"), "")
            blank |= {"techniques": [], "subject": b"", "match": {}, "final": True, "received": 0, "rests_until": 0}
            for n, severity in enumerate(["low", "critical", "low", "critical"]):
                own = {"id": str(n), "severity": severity, "at": n, "last_at": n or 3, "count": 1 if n else 4}
                session.execute(alerts.insert(), blank | own | {"storm": "0", "leads": n == 0})
        database.migrate()
        with database.reading() as session:
            rows = session.execute(text("SELECT storm, leads, count, last_at FROM alerts ORDER BY serial")).all()
            assert session.scalars(text("SELECT size FROM queue_facets")).all() == [1, 1]
    assert rows == [("0", True, 2, 2), ("1", True, 2, 3), ("0", False, 1, 2), ("1", False, 1, 3)]
