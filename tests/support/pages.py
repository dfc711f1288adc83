"""The examples in the manual, so that tests run what a reader would copy."""

import re
from pathlib import Path

_DOCS = Path(__file__).parents[2] / "docs"


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (_DOCS / page).read_text(), re.DOTALL | re.MULTILINE)
