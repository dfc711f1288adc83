import json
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


def test_repeats_are_gathered_and_outlast_a_restart_and_an_outage(recorded):
    def open_store():
        store = recorded.site.open()
        store.graph_settings = TAGGED
        return store

    def follower():
        alert = AlertSettings("a", "pii", f"{webhook.url}/hook")
        return recorded.follower(partial(AlertSink, alert, recorded.gateway.journal, open_store, lambda: now))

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
        second_run.step()
        second_run.step()
        assert posted()[2:] == [(repeats[-1], 3)]
        second_run.close()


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
