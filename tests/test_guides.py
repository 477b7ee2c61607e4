"""The guides' commands, run as a reader would, in a folder with the files that the guide links to."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

GUIDES = Path(__file__).parents[1] / "docs" / "guides"
RESULTS = {
    "sweep": r"rate=0\.4 start=1\n$",
    "samples": r"S04 gc=.*WOULD.*S05 gc=",
    "checkpoints": r"^going on from step 0\n.*finished after 15 steps\ngoing on from step [1-9]",
    "existing-scripts": r"^5050\n.*\+HpctuiTimeLimit = 300",
}


@pytest.mark.parametrize("guide", sorted(path.stem for path in GUIDES.glob("*.md")))
def test_its_commands_give_what_it_says(guide, tmp_path):
    text, folder = (GUIDES / f"{guide}.md").read_text(), tmp_path / "reader"
    folder.mkdir()
    for example in re.findall(r"\]\((\.\./\.\./config/examples/[^)]+)\)", text):
        shutil.copy(GUIDES / example, folder)
    script = "\n".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL))
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-ec", script], cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert re.search(RESULTS[guide], done.stdout, re.DOTALL), done.stdout
