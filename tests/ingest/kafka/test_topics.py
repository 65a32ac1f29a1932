import uuid

from confluent_kafka.admin import AdminClient

from tests.support.commands import eventually


def test_the_topics_have_the_manuals_names_on_a_broker_that_keeps_no_rights(kafka, backtrail):
    prefix = uuid.uuid4().hex
    backtrail.env |= {"BACKTRAIL_KAFKA": kafka, "BACKTRAIL_KAFKA_PREFIX": prefix}
    done = backtrail("topics", "--partitions=1", "--collector-user=collector", "--server-user=server")
    assert "has no authorizer" in done.stderr
    admin = AdminClient({"bootstrap.servers": kafka})
    names = {f"{prefix}.{name}" for name in ("events", "dead-letters", "pods", "control")}
    eventually(lambda: names <= admin.list_topics(timeout=60).topics.keys(), 20)
