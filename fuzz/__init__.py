"""Coverage-guided fuzzers: `make fuzz`.

Each target is a module with `check(data: bytes)`, which raises when a promise is broken. The input that broke it is
saved in findings/, where tests/test_fuzz.py runs it from then on.
"""

from pathlib import Path

TARGETS = ("lexer", "postgres_tracker", "summary_cache", "trino_tracker", "journal_reader")
FINDINGS = Path(__file__).with_name("findings")
