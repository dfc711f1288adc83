"""SQL as people keep it: files and folders of psql scripts, read into statements that know their file and line.

    files        which files, in which order, and what `\\i` may open
    psql         one script's text: where statements end, backslash commands, and the data of COPY
    variables    `\\set`, `:name` and `\\if`
    recognition  a file's text, and whether it is SQL at all
    dbt          which relation each file of dbt's compiled folder makes

Nothing here runs anything. `\\!` and backticks are never handed to a shell, and only `files` and `dbt` open a file.
"""

from lineage.sqlfiles.files import read_content, read_files
from lineage.sqlfiles.psql import read_script
from lineage.sqlfiles.values import Place, ScriptError, ScriptStatement, only_if_known

__all__ = ["Place", "ScriptError", "ScriptStatement", "only_if_known", "read_content", "read_files", "read_script"]
