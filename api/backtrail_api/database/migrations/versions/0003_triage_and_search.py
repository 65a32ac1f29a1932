"""Reasons for closing, search texts, webhook attempts, failures in the audit trail, and storms of one severity."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("audit", sa.Column("failure", sa.BigInteger()))
    op.create_index("ix_audit_action", "audit", ["action"])
    op.add_column("cases", sa.Column("idempotency_key", sa.Text()))
    op.add_column("cases", sa.Column("deleted", sa.BigInteger()))
    op.create_index("ix_cases_idempotency_key", "cases", ["idempotency_key"])
    op.add_column("evidence", sa.Column("search_text", sa.Text()))
    op.add_column("alerts", sa.Column("close_reason", sa.Text()))
    op.create_table(
        "attempts",
        sa.Column("id", _SERIAL, nullable=False),
        sa.Column("webhook", sa.Text(), nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("delivery", sa.Text(), nullable=False),
        sa.Column("event", sa.Text(), nullable=False),
        sa.Column("error", sa.Text()),
        sa.ForeignKeyConstraint(["webhook"], ["webhooks.id"], name="fk_attempts_webhook", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name="pk_attempts"),
    )
    op.create_index("ix_attempts_webhook", "attempts", ["webhook"])
    _split_storms_by_severity()


def _split_storms_by_severity() -> None:
    """Gives the alerts that differ in severity from their storm's first a storm of their own."""
    execute = op.get_bind().execute
    mixed = sa.text("""
        SELECT member.storm, member.severity, leader.kind, min(member.serial) AS serial
        FROM alerts member JOIN alerts leader ON leader.id = member.storm
        WHERE member.severity <> leader.severity GROUP BY member.storm, member.severity, leader.kind""")
    statements = (
        "UPDATE alerts SET leads = true, kind = :kind WHERE serial = :serial",
        """UPDATE alerts SET storm = (SELECT id FROM alerts WHERE serial = :serial)
           WHERE storm = :storm AND severity = :severity""",
        """UPDATE alerts SET (count, last_at) = (SELECT count(*), max(at) FROM alerts own WHERE own.storm = alerts.id)
           WHERE serial = :serial OR id = :storm""",
    )
    for part in execute(mixed).mappings().all():
        for statement in statements:
            execute(sa.text(statement), dict(part))
