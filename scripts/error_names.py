"""Write lineage/model/error_names.json from the errcodes.txt in the share folders of PostgreSQL installations.

python scripts/error_names.py /usr/share/postgresql/15/errcodes.txt /usr/share/postgresql/18/errcodes.txt
"""

import json
import re
import sys
from pathlib import Path

TARGET = Path(__file__).parents[1] / "lineage" / "model" / "error_names.json"
ERROR = re.compile(r"^(\w{5}) +E +ERRCODE_\w+ +(\w+)$", re.MULTILINE)

if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    names = {code: name for path in sys.argv[1:] for code, name in ERROR.findall(Path(path).read_text())}
    TARGET.write_text(json.dumps(names, indent=0, sort_keys=True) + "\n")
