"""Saving a submission's files, to submit them without hpctui."""

from pathlib import Path

from hpctui.model.errors import Refused
from hpctui.model.run import Plan
from hpctui.model.scalar import to_json


def save_rendering(plan: Plan, files: dict[str, str], folder: Path) -> None:
    """Write a plan's files into a folder. An earlier rendering is overwritten, but no other file is."""
    files = files | {"plan.json": to_json(plan).decode()}
    if not (folder / "plan.json").exists() and (taken := [path for path in files if (folder / path).exists()]):
        raise Refused(f"{folder / taken[0]} exists; choose another folder")
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text, "utf-8")
    (folder / "submit.sh").chmod(0o755)
