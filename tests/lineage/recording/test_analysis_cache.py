"""`analysis.cache_mb` is what an operator sizes the recorder by, so it has to count memory."""

import gc
import tracemalloc
from collections import Counter
from contextlib import closing

import pytest

from lineage import sqltext
from lineage.catalog.entries import Entry
from lineage.catalog.settings import AnalysisSettings
from lineage.model.catalog import Relation
from lineage.model.names import TableName
from lineage.model.upstream import Upstream
from lineage.recording.resolution.analysis_messages import AnalysisRequest
from lineage.recording.resolution.caches import AnalysisCache

UPSTREAM = Upstream("pg", "postgres", "postgresql://db")
TABLE = TableName("d", "public", "sales")
ENTRIES = {TABLE: Entry(Relation(TABLE, "table", {f"column_{n}": "integer" for n in range(20)}))}


@pytest.mark.parametrize(
    ("sql", "count"),
    [("SELECT column_1 AS x{} FROM sales WHERE column_2 = 1", 260), ("SELECT *, 1 AS x{} FROM sales", 60)],
)
def test_a_full_cache_takes_about_its_limit(sql, count):
    cache = AnalysisCache(AnalysisSettings(cache_mb=1), {}, Counter())
    forms = [sqltext.statements(sql.format(number), "postgres")[0].form for number in range(count)]

    def analyze(form):
        cache.analyze(form, AnalysisRequest(form.neutral, UPSTREAM, "d", ("public",)), ENTRIES.get)

    with closing(cache.process):
        analyze(forms[0])
        tracemalloc.start()
        try:
            for form in forms[1:]:
                analyze(form)
            gc.collect()
            held, _ = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
        analyze(forms[-1])
        assert cache.misses == count
        analyze(forms[0])
        assert cache.misses == count + 1
    assert 0.8 < held / 2**20 < 1.2
