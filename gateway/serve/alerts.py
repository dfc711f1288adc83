"""The process of the alerts."""

from functools import partial

from gateway.serve import exports
from gateway.settings import Settings
from gateway.wiring import open_store
from lineage.export.alerts import AlertSink
from lineage.export.follower import Follower


def _followers(settings: Settings, journal_id: str) -> list[Follower]:
    store = partial(open_store, settings, upgrade=False)
    return [
        Follower(alert.export_name, journal_id, store, partial(AlertSink, alert, journal_id, store))
        for alert in settings.alerts
    ]


if __name__ == "__main__":
    exports.run_followers("alerts", _followers)
