import pytest

from backtrail_graph.errors import BadInputError
from backtrail_ingest.kafka.settings import KafkaSettings


@pytest.mark.parametrize(
    ("name", "value", "complaint"),
    [
        ("SASL_USERNAME", "server", "set all of"),
        ("SASL_MECHANISM", "GSSAPI", "BACKTRAIL_KAFKA_SASL_MECHANISM: .*SCRAM"),
        ("TLS_CA_FILE", "/no/such/file", "BACKTRAIL_KAFKA_TLS_CA_FILE"),
        ("TLS_CA_FILE", __file__, "TLS_ENABLED is not true"),
        ("TLS_KEY_FILE", __file__, "set both"),
    ],
)
def test_a_wrong_setting_is_named(monkeypatch, name, value, complaint):
    monkeypatch.setenv(f"BACKTRAIL_KAFKA_{name}", value)
    with pytest.raises(BadInputError, match=complaint):
        KafkaSettings("127.0.0.1:9092")
