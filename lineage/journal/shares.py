"""Dividing the last of the journal's room among tenants, so that one that outruns the recorder loses only its own.

Nothing is counted until three quarters of the room are taken. From then on a tenant may add only as much as it leaves
free. One busy tenant thus stops at seven eighths, two stop at eleven twelfths, and a quiet one always finds room.
"""

from __future__ import annotations

import logging
import shutil
from collections import Counter
from contextlib import suppress
from pathlib import Path
from time import monotonic

from lineage.journal.files import segments

logger = logging.getLogger(__name__)

_MEASURE_SECONDS = 0.05


class Shares:
    __slots__ = (
        *("_directory", "_first_tenant", "_free", "_has_several", "_max_bytes", "_measured_at", "_over"),
        *("_segment_bytes", "_used", "crowded"),
    )

    def __init__(self, directory: Path, max_bytes: int, segment_bytes: int) -> None:
        self.crowded = False  # Only while it is do `admits` and `charge` have to be called.
        self._directory, self._max_bytes, self._segment_bytes = directory, max_bytes, segment_bytes
        self._first_tenant: str | None = None
        self._has_several = False
        self._free = 0  # the bytes of the segments that could still be made
        self._measured_at = 0.0
        self._used: Counter[str] = Counter()  # by tenant, the bytes added since the journal became crowded
        self._over: set[str] = set()  # the tenants that the log has named meanwhile

    def meet(self, tenant: str) -> None:
        """A tenant has the whole journal until another has come."""
        if self._first_tenant is None:
            self._first_tenant = tenant
        self._has_several = self._has_several or tenant != self._first_tenant

    def measure(self) -> None:
        """See how full the journal is. The newest segment does not count against the limit; see `create_segment`."""
        self._measured_at = monotonic()
        with suppress(OSError):
            held = sum(segment.size for segment in segments(self._directory)[:-1])
            free = max(min(self._max_bytes - held, shutil.disk_usage(self._directory).free), 0)
            self._free = free - free % self._segment_bytes
            self.crowded = held > 0 and held >= 3 * self._free
        if not self.crowded:
            self._used.clear()
            self._over.clear()

    def admits(self, tenant: str, size: int, left_in_segment: int) -> bool:
        """Whether the tenant may add so many bytes. If so, they are charged to it."""
        if monotonic() - self._measured_at >= _MEASURE_SECONDS:
            self.measure()
        if self.crowded and self._has_several and self._used[tenant] + size > self._free + left_in_segment:
            if tenant not in self._over:
                self._over.add(tenant)
                logger.error("the journal is nearly full, and the tenant %r has used up its share", tenant)
            return False
        self.charge(tenant, size)
        return True

    def charge(self, tenant: str, size: int) -> None:
        if self.crowded:
            self._used[tenant] += size
