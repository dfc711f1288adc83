"""A fault of our own must not stop all recording, or come back each time that the journal is read again."""

from __future__ import annotations

import logging
import traceback

logger = logging.getLogger(__name__)


def log_internal_error(consequence: str, error: Exception) -> None:
    """The error's text may quote SQL, so only its type and place are logged."""
    place = traceback.extract_tb(error.__traceback__)[-1]
    logger.error("%s: %s in %s, line %s", consequence, type(error).__name__, place.name, place.lineno)
