"""What keeps a long queue quick: its rows filed and counted by facet, and an index of the trigrams in alerts' texts.

Triggers keep the facets, so they are right whichever statement, or whichever version of the server, changes an alert.
"""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

_SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_COLUMNS = ("status", "severity", "quality", "sensor", "host", "owner")
_FACET = ", ".join(_COLUMNS)


def _facet_of(alert: str) -> str:
    return ", ".join(f"coalesce({alert}.{column}, '')" for column in _COLUMNS)


def _file(alerts: str) -> list[str]:
    """Returns the statements that file and count those of a set of alerts that lead a storm."""
    facet = ", ".join(f"queue_facets.{column}" for column in _COLUMNS)
    return [
        f"""INSERT INTO queue_facets ({_FACET}, size)
            SELECT {_facet_of("alert")}, count(*) FROM {alerts} alert WHERE alert.leads GROUP BY {_facet_of("alert")}
            ON CONFLICT ({_FACET}) DO UPDATE SET size = queue_facets.size + excluded.size""",
        f"""INSERT INTO queue_rows (serial, facet) SELECT alert.serial, queue_facets.id
            FROM {alerts} alert JOIN queue_facets ON ({facet}) = ({_facet_of("alert")}) WHERE alert.leads""",
    ]


def _sqlite() -> list[str]:
    file = f"""
        INSERT INTO queue_facets ({_FACET}, size) VALUES ({_facet_of("new")}, 1)
            ON CONFLICT ({_FACET}) DO UPDATE SET size = size + 1;
        INSERT INTO queue_rows (serial, facet)
            SELECT new.serial, id FROM queue_facets WHERE ({_FACET}) = ({_facet_of("new")});"""
    unfile = """
        UPDATE queue_facets SET size = size - 1 WHERE id = (SELECT facet FROM queue_rows WHERE serial = old.serial);
        DELETE FROM queue_facets WHERE id = (SELECT facet FROM queue_rows WHERE serial = old.serial) AND size = 0;
        DELETE FROM queue_rows WHERE serial = old.serial;"""
    index = "INSERT INTO alert_trigrams (rowid, text) VALUES (new.id, new.text);"
    unindex = "INSERT INTO alert_trigrams (alert_trigrams, rowid, text) VALUES ('delete', old.id, old.text);"
    return [
        f"CREATE TRIGGER file_alert AFTER INSERT ON alerts WHEN new.leads BEGIN {file} END",
        f"CREATE TRIGGER refile_alert AFTER UPDATE OF {_FACET} ON alerts WHEN new.leads BEGIN {unfile} {file} END",
        f"CREATE TRIGGER unfile_alert AFTER DELETE ON alerts WHEN old.leads BEGIN {unfile} END",
        """CREATE VIRTUAL TABLE alert_trigrams
           USING fts5(text, content = '', detail = none, tokenize = 'trigram case_sensitive 1')""",
        f"CREATE TRIGGER index_text AFTER INSERT ON alert_texts BEGIN {index} END",
        f"CREATE TRIGGER reindex_text AFTER UPDATE ON alert_texts BEGIN {unindex} {index} END",
        f"CREATE TRIGGER unindex_text AFTER DELETE ON alert_texts BEGIN {unindex} END",
    ]


def _postgresql() -> list[str]:
    """A trigger for each row would update one count again and again, in time that grows with the square."""

    def unfile(alerts: str) -> list[str]:
        return [
            f"""WITH gone AS (DELETE FROM queue_rows USING {alerts} alert WHERE queue_rows.serial = alert.serial
                              RETURNING facet)
                UPDATE queue_facets SET size = size - lost
                FROM (SELECT facet, count(*) AS lost FROM gone GROUP BY facet) losses WHERE id = facet""",
            "IF FOUND THEN DELETE FROM queue_facets WHERE size = 0; END IF",
        ]

    moved = f"(SELECT serial, leads, {_FACET} FROM added EXCEPT SELECT serial, leads, {_FACET} FROM removed)"
    refile = [f"IF NOT EXISTS {moved} THEN RETURN NULL; END IF", *unfile(moved), *_file(moved)]
    triggers = (
        ("file_alerts", "INSERT", "NEW TABLE AS added", _file("added")),
        ("refile_alerts", "UPDATE", "OLD TABLE AS removed NEW TABLE AS added", refile),
        ("unfile_alerts", "DELETE", "OLD TABLE AS removed", unfile("removed")),
    )
    statements = [
        "CREATE EXTENSION IF NOT EXISTS pg_trgm",
        "CREATE INDEX alert_trigrams ON alert_texts USING gin (text gin_trgm_ops)",
    ]
    for name, event, tables, body in triggers:
        # A plan that was made for one row would be kept for a statement that changes all of them.
        statements += [
            f"""CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan
                AS $$ BEGIN {"; ".join(body)}; RETURN NULL; END $$""",
            f"CREATE TRIGGER {name} AFTER {event} ON alerts REFERENCING {tables} EXECUTE FUNCTION {name}()",
        ]
    return statements


def upgrade() -> None:
    # PostgreSQL limits the size of an index entry. The whole name is still in the raw record.
    op.execute("UPDATE alerts SET host = substr(host, 1, 200) WHERE length(host) > 200")
    op.drop_index("ix_alerts_leads_serial", "alerts")
    op.create_table(
        "queue_facets",
        sa.Column("id", _SERIAL, nullable=False),
        *(sa.Column(column, sa.Text(), nullable=False) for column in _COLUMNS),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_queue_facets"),
        sa.UniqueConstraint(*_COLUMNS, name="uq_queue_facets"),
    )
    op.create_table(
        "queue_rows",
        sa.Column("serial", _SERIAL, nullable=False, autoincrement=False),
        sa.Column("facet", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("serial", name="pk_queue_rows"),
    )
    op.create_index("ix_queue_rows_facet_serial", "queue_rows", ["facet", "serial"])
    op.create_table(
        "alert_texts",
        sa.Column("id", _SERIAL, nullable=False, autoincrement=False),
        sa.Column("serial", _SERIAL, nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["serial"], ["alerts.serial"], name="fk_alert_texts_serial"),
        sa.PrimaryKeyConstraint("id", name="pk_alert_texts"),
        sa.UniqueConstraint("serial", name="uq_alert_texts_serial"),
    )
    triggers = _sqlite() if op.get_bind().dialect.name == "sqlite" else _postgresql()
    for statement in (*_file("alerts"), *triggers):
        op.execute(statement)
