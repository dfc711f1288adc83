import json
from contextlib import closing
from functools import partial

import pytest

from gateway.config import load_settings
from gateway.errors import GatewayError
from lineage.export.alerts import AlertSink
from lineage.export.outage import ExportError
from lineage.export.settings import AlertSettings, Disclosure
from lineage.export.spans import describe
from lineage.graph.settings import DatasetSettings, GraphSettings
from tests.support.receivers import HttpReceiver

TAGGED = GraphSettings(datasets={"postgres.shop.public.customers": DatasetSettings(tags=("pii",))})
NAMES = "SELECT name FROM customers"
ALERT = {"name": "a", "tag": "pii", "webhook": "https://hooks.example/secret"}


def alert_follower(recorded, webhook, clock=lambda: 1000.0):
    def open_store():
        store = recorded.site.open()
        store.graph_settings = TAGGED
        return store

    alert = AlertSettings("a", "pii", f"{webhook.url}/hook")
    return recorded.follower(partial(AlertSink, alert, recorded.gateway.journal, open_store, clock))


def test_repeats_are_gathered_and_outlast_a_restart_and_an_outage(recorded):
    def follower():
        return alert_follower(recorded, webhook, lambda: now)

    def posted():
        return [(body["query_id"], body["count"]) for body in map(json.loads, webhook.bodies("/hook"))]

    with HttpReceiver() as webhook:
        now, first_run = 1000.0, follower()
        (first,) = recorded.run(NAMES)
        first_run.step()
        repeats = recorded.run(NAMES, count=3)
        recorded.run("SELECT count(*) FROM customers WHERE name = 'x'")
        (other,) = recorded.run(NAMES, {"agent_pipeline": "crm"})
        first_run.step()
        assert (posted(), recorded.status["lag"]) == ([(first, 1), (other, 1)], 0)
        first_run.close()

        now, second_run = 1061.0, follower()
        webhook.fail_next(429)
        with pytest.raises(ExportError, match="429"):
            second_run.step()
        assert "429" in recorded.status["error"]
        second_run.step()
        second_run.step()
        assert recorded.status["error"] is None
        assert posted()[2:] == [(repeats[-1], 3)]
        second_run.close()


@pytest.mark.parametrize(("status", "others"), [(400, 1), (500, 3)])
def test_a_refused_alert_waits_for_others_to_get_through_and_is_then_lost(recorded, caplog, status, others):
    with HttpReceiver() as webhook, closing(alert_follower(recorded, webhook)) as follower:
        *_, bad = recorded.run(NAMES, {"agent_pipeline": "bad"}, count=2)
        webhook.fault = lambda request: b'"bad"' in request.body and status
        for number in range(others):
            with pytest.raises(ExportError, match=str(status)):
                follower.step()
            assert (recorded.status["lost"], len(webhook.accepted)) == (0, number)
            recorded.run(NAMES, {"agent_pipeline": f"agent_{number}"})
        follower.step()
        assert len(webhook.accepted) == others
    assert recorded.status.items() >= {"lost": 2, "lag": 0, "error": None}.items()
    assert caplog.text.count(bad) == 1


@pytest.mark.parametrize("status", [400, 500])
def test_a_webhook_that_refuses_everything_loses_no_alert(recorded, status):
    with HttpReceiver() as webhook, closing(alert_follower(recorded, webhook)) as follower:
        ids = [recorded.run(NAMES, {"agent_pipeline": agent})[0] for agent in "abc"]
        webhook.fail_next(*[status] * 7)  # It recovers in the middle of a round.
        for _ in range(2):
            with pytest.raises(ExportError):
                follower.step()
        follower.step()
        assert sorted(json.loads(body)["query_id"] for body in webhook.bodies("/hook")) == sorted(ids)
    assert recorded.status["lost"] == 0


def test_a_webhook_that_has_come_and_gone_loses_no_alert_when_it_takes_just_one(recorded):
    with HttpReceiver() as webhook, closing(alert_follower(recorded, webhook)) as follower:
        ids = recorded.run(NAMES, {"agent_pipeline": "first"})
        webhook.fail_next(400)
        with pytest.raises(ExportError):
            follower.step()
        follower.step()
        ids += [recorded.run(NAMES, {"agent_pipeline": agent})[0] for agent in ("unlucky", "lucky")]
        webhook.fault = lambda request: b'"unlucky"' in request.body and 400
        with pytest.raises(ExportError):
            follower.step()
        webhook.fault = lambda request: None
        follower.step()
        assert sorted(json.loads(body)["query_id"] for body in webhook.bodies("/hook")) == sorted(ids)


def test_exported_records_and_spans_have_their_tags(recorded):
    recorded.gateway.store.graph_settings = TAGGED
    recorded.run(NAMES)
    (item,) = recorded.items()
    assert item.record["tags"] == item.record["column_lineage"][0]["tags"] == ["pii"]
    assert describe(item.record, {}, Disclosure()).attributes["lineage.tags"] == ["pii"]


def test_a_variable_can_hold_the_alerts():
    settings = load_settings(environ={"LINEAGE_ALERTS": json.dumps([ALERT])})
    assert (settings.exports, settings.export_cursors) == (["alerts"], ["alert:a"])


@pytest.mark.parametrize(
    ("alerts", "complaint"),
    [
        ([ALERT, ALERT], "two .* have the name 'a'"),
        ([ALERT | {"webhook": "hooks.example/secret"}], "must start with http"),
        ([ALERT | {"except_login": []}], "did you mean `except_logins`"),
        ([{"name": "a", "tag": "pii"}], "needs `webhook`"),
    ],
)
def test_a_wrong_alert_is_refused_without_its_url(alerts, complaint):
    with pytest.raises(GatewayError, match=complaint) as raised:
        load_settings(environ={"LINEAGE_ALERTS": json.dumps(alerts)})
    assert "secret" not in str(raised.value)
