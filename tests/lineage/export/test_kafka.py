import json
from contextlib import closing

import pytest
from confluent_kafka import KafkaError

from gateway.demo.process import free_port
from lineage.export.event import encode_event
from lineage.export.kafka import KafkaSink
from lineage.export.outage import ExportError
from lineage.export.settings import KafkaSettings
from tests.support.exporting import AGENT, INSERT, SELECT, TWO_WRITES, schema_validator
from tests.support.waiting import wait_for

EVENT = schema_validator("event.json")
TOPIC = "query-lineage-events"


def sink(address, **properties):
    return lambda: KafkaSink(KafkaSettings((address,), properties=properties))


def ids_in(kafka):
    return [json.loads(message.value())["query_id"] for message in kafka.messages(TOPIC)]


def test_an_event_is_the_settled_record_and_fits_the_published_schema(recorded, kafka):
    (read,) = recorded.run(SELECT, AGENT)
    for sql in (INSERT, TWO_WRITES, "SELECT 1", "CALL p()", "DROP TABLE audit", "SELECT * FROM nowhere"):
        recorded.run(sql)
    recorded.run(INSERT, status="error", transaction="rolled_back", error_code="22012", rows=None)
    recorded.run(INSERT, status="unknown", transaction="unknown", rows=None, duration=None)
    recorded.run("SELECT relname FROM pg_class")
    assert recorded.export(sink(kafka.address))["sent"] == 9
    events = {}
    for message in kafka.messages(TOPIC):
        EVENT.validate(event := json.loads(message.value()))
        assert event.keys() <= EVENT.schema["properties"].keys()
        events[event["query_id"]] = message.key(), event
    assert len({event["event_id"] for _, event in events.values()}) == 9
    record = recorded.gateway.record(read)
    del record["downstream_consumers_truncated"], record["parameters_hash"]  # Neither is exported.
    assert events[read] == (b"acme:sess-1", record | {"event_id": f"lin-{read[2:]}", "event_type": "query.lineage"})


def test_nothing_is_lost_repeated_or_reordered_through_an_outage_and_errors(recorded, kafka, caplog):
    ids = recorded.run(SELECT, count=100)
    with recorded.following(sink(kafka.address)):
        recorded.wait_until_delivered()
        kafka.down()
        ids += recorded.run(SELECT, count=100)
        assert kafka.address in wait_for(lambda: recorded.status["error"])
        ids += recorded.run(SELECT, count=100)
        kafka.up()
        recorded.wait_until_delivered()
        retriable = (KafkaError.NOT_LEADER_FOR_PARTITION, KafkaError.NOT_ENOUGH_REPLICAS, KafkaError.REQUEST_TIMED_OUT)
        kafka.fail_produce_requests(*retriable)
        ids += recorded.run(SELECT, count=100)
        recorded.wait_until_delivered()
    assert ids_in(kafka) == ids
    assert 1 <= len(caplog.messages) <= 2


@pytest.mark.parametrize("code", [KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.CLUSTER_AUTHORIZATION_FAILED])
def test_an_error_that_the_producer_gives_up_on_is_retried_from_the_cursor(recorded, kafka, caplog, code):
    ids = recorded.run(SELECT, count=50)
    kafka.fail_produce_requests(code)
    with recorded.following(sink(kafka.address)):
        recorded.wait_until_delivered()
    assert sorted(ids_in(kafka)) == sorted(ids)
    assert "authorization failed" in caplog.text


def test_an_event_that_cannot_be_cut_to_fit_is_lost_and_holds_no_other_up(recorded, kafka, caplog):
    (bad,) = recorded.run(SELECT, {"user_question": "x" * 5000})
    good = recorded.run(SELECT, count=3)
    status = recorded.export(sink(kafka.address, **{"message.max.bytes": 4000}))
    assert (status["sent"], status["lost"], status["lag"], set(ids_in(kafka))) == (3, 1, 0, set(good))
    assert [bad in message and "too large" in message for message in caplog.messages] == [True]


@pytest.mark.parametrize("code", [KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.INVALID_RECORD])
def test_a_broker_that_refuses_every_message_for_a_while_loses_none(recorded, kafka, code):
    ids = recorded.run(SELECT)
    with recorded.following(sink(kafka.address)):
        recorded.wait_until_delivered()
        kafka.fail_produce_requests(*[code] * 6)
        ids += recorded.run(SELECT)
        assert recorded.wait_until_delivered()["lost"] == 0
    assert set(ids_in(kafka)) == set(ids)


def test_the_cause_of_an_outage_stays_the_same_on_every_try(recorded):
    recorded.run(SELECT)
    with closing(sink(f"127.0.0.1:{free_port()}")()) as each:
        for _ in range(4):
            with pytest.raises(ExportError, match=r"Connection refused$"):
                list(each.send(recorded.items()))


def test_a_wrong_broker_is_named_and_delivery_resumes_once_it_is_right(recorded, kafka):
    ids, wrong = recorded.run(SELECT, count=5), f"127.0.0.1:{free_port()}"
    status = recorded.export(sink(wrong))
    assert status["lag"] == 5
    assert status["error"].startswith(f"Kafka at {wrong}, topic {TOPIC}: ")
    assert status["error"].endswith("Connection refused")
    recorded.export(sink(kafka.address))
    assert ids_in(kafka) == ids


@pytest.mark.parametrize(
    ("properties", "cause"),
    [
        ({"sasl.usernme": "u"}, 'No such configuration property: "sasl.usernme"'),
        ({"security.protocol": "ssl"}, "ssl://"),
        ({"security.protocol": "sasl_plaintext", "sasl.mechanism": "PLAIN", "sasl.username": "u"}, "SASL"),
    ],
)
def test_properties_reach_the_client_and_a_password_stays_out_of_the_error(recorded, kafka, properties, cause):
    recorded.run(SELECT)
    error = recorded.export(sink(kafka.address, **properties, **{"sasl.password": "planted-password"}))["error"]
    assert cause in error
    assert "planted" not in error


def test_an_event_too_large_for_the_broker_is_cut_and_says_so(recorded, kafka):
    recorded.run(SELECT.replace("planted-literal", "é" * 1_000_000))
    assert recorded.export(sink(kafka.address, **{"message.max.bytes": "100000"}))["sent"] == 1
    event = json.loads(kafka.messages(TOPIC)[0].value())
    assert (event["truncated"], event["upstream_tables"]) == (["query"], ["public.sales"])
    assert (event["query"]["truncated"], event["query"]["full_length"] > 1_000_000) == (True, True)
    barest = json.loads(encode_event(recorded.items()[0], 100))
    assert {"query", "sources", "column_lineage"} <= set(barest["truncated"])
    EVENT.validate(barest)
