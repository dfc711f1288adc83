import pytest

from gateway.config import load_settings
from gateway.errors import GatewayError
from tests.support.gateway import run_cli


def test_variables_turn_exports_on_and_pass_properties_through():
    environ = {
        "LINEAGE_KAFKA_BROKERS": "a:9092, b:9092",
        "LINEAGE_KAFKA_PROPERTIES": '{"sasl.password": "planted", "linger.ms": 20, "enable.idempotence": true}',
        "LINEAGE_OPENLINEAGE_URL": "https://user:planted@marquez",
        "LINEAGE_OPENMETADATA_TOKEN": "planted",
    }
    settings = load_settings(environ=environ)
    assert (settings.exports, settings.kafka.brokers) == (["kafka", "openlineage"], ("a:9092", "b:9092"))
    assert settings.kafka.properties == {"sasl.password": "planted", "linger.ms": 20, "enable.idempotence": True}
    assert "planted" not in repr(settings)


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [
        ("KAFKA_TOPIC", "planted topic", "topic must be"),
        ("OPENLINEAGE_URL", "planted:5000", "url must start with http://"),
        ("OPENMETADATA_URL", "http://host:planted", "url must start with http://"),
        ("OPENMETADATA_TOKEN", "Bearer planted", "token must be ASCII, with no spaces"),
        ("OPENMETADATA_RETRY_SECONDS", "0", "retry_seconds must be above 0"),
    ],
)
def test_a_wrong_setting_is_named_and_not_quoted(name, value, reason):
    with pytest.raises(GatewayError, match=f"LINEAGE_{name}.*{reason}") as error:
        load_settings(environ={f"LINEAGE_{name}": value})
    assert "planted" not in str(error.value)


def test_consume_names_what_it_lacks():
    result = run_cli("consume", env={"LINEAGE_KAFKA_BROKERS": "kafka:9092"})
    assert (result.returncode, result.stderr) == (1, "Error: consume needs LINEAGE_OPENMETADATA_URL\n")
