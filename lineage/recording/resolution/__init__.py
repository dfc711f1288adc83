"""From a statement to its shape, with names resolved as they were when it ran. For use by one thread.

From the outside in:

    catalogs                            all upstreams: the recorder's one way in
    session_catalog                     one connection's DDL, through its transactions and savepoints
    upstream_catalog                    one upstream, and the fetch loop: the only place that waits for an engine
    step                                the pure step: a resolution, or the names that it needs first
    as_of, attempt, result_check,       its parts: the catalog at one time, an analysis against that, the engine's
    upcoming_ddl                        own description of the result, and DDL that the recorder has yet to reach
    uncertainty                         the gaps that say why its choice of definitions may be wrong
    disclosure                          what the record of a statement that the engine did not let run may tell
    caches                              analyses and resolutions that are kept, and the one rule for reusing them
    analysis_process, *_child,          the process in which the analysis runs, and what is said to it
    *_messages
    *_publisher, schedule               tell the graph of definitions
    saved, saved_format1                the state for a restarted recorder
"""

from lineage.recording.resolution.catalogs import Catalogs
from lineage.recording.resolution.session_catalog import SessionCatalog
from lineage.recording.resolution.values import Namespace, Resolution, UpcomingStatement

__all__ = ["Catalogs", "Namespace", "Resolution", "SessionCatalog", "UpcomingStatement"]
