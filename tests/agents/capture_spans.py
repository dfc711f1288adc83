"""Saves the spans of the examples in tests/agents/spans: `python -m tests.agents.capture_spans`.

Each file has `request`, the spans as OTLP's JSON, and `statements`, the agent's SQL with the `traceparent` that it was
sent with. Only what names the machine is left out: stack traces, and the attributes of the process and the host.
"""

import base64
import gzip
import json
import re
from tempfile import TemporaryDirectory

from google.protobuf.json_format import MessageToDict

from tests.support.agents import ROOT, run_agent, shop_site
from tests.support.engines import postgres_server
from tests.support.receivers import OtlpReceiver

_OF_THE_MACHINE = re.compile(r"exception\.stacktrace|code\.file|process\.|host\.|os\.|service\.instance")


def as_otlp_json(value, name=""):
    """OTLP's JSON has ids in hex, where protobuf's own has base64."""
    if isinstance(value, dict):
        return {key: as_otlp_json(item, key) for key, item in value.items()}
    if isinstance(value, list):
        return [as_otlp_json(item) for item in value if not _OF_THE_MACHINE.match(item.get("key", ""))]
    return base64.b64decode(value).hex() if name in ("traceId", "spanId", "parentSpanId") else value


def capture(site, program):
    with OtlpReceiver() as receiver:
        run_agent(program, DATABASE_URL=site.url, OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url)
        spans = [MessageToDict(each, use_integers_for_enums=True) for each in receiver.resource_spans]
    records = [site.gateway.record(query["query_id"]) for query in reversed(site.gateway.queries()[:2])]
    statements = [{"sql": record["query"]["sql"], "traceparent": record["labels"]["traceparent"]} for record in records]
    return {"statements": statements, "request": as_otlp_json({"resourceSpans": spans})}


def main():
    folder = ROOT / "tests/agents/spans"
    folder.mkdir(exist_ok=True)
    with postgres_server(15) as postgres, TemporaryDirectory() as directory, shop_site(postgres, directory) as site:
        for program in sorted(ROOT.glob("examples/trace_*.py")):
            text = json.dumps(capture(site, program), separators=(",", ":"))
            (folder / f"{program.stem.removeprefix('trace_')}.json.gz").write_bytes(
                gzip.compress(text.encode(), mtime=0)
            )


if __name__ == "__main__":
    main()
