"""SQL as people keep it: files and folders of psql scripts, read into statements that know their file and line.

    files        which files, in which order, and what `\\i` may open
    psql         one script's text: where statements end, backslash commands, and the data of COPY
    variables    `\\set`, `:name` and `\\if`

Nothing here runs anything. `\\!` and backticks are never handed to a shell, and only `files` opens a file.
"""

from lineage.sqlfiles.files import read_files
from lineage.sqlfiles.psql import read_script
from lineage.sqlfiles.values import Place, ScriptError, ScriptStatement

__all__ = ["Place", "ScriptError", "ScriptStatement", "read_files", "read_script"]
