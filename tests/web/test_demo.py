import subprocess
import sys

import pytest


@pytest.mark.usefixtures("chromium_program")
def test_the_demos_link_opens_a_page_with_every_view_filled(pytestconfig, tmp_path):
    script = pytestconfig.rootpath / "scripts" / "screenshots.py"
    subprocess.run([sys.executable, script, tmp_path], check=True)
    committed = pytestconfig.rootpath / "docs" / "images"
    assert {image.name for image in tmp_path.iterdir()} == {image.name for image in committed.glob("*.png")}
