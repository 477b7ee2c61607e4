"""Site profiles: those that ship with hpctui, and the user's own."""

from pathlib import Path

from msgspec import structs

from hpctui.files.disk import read_text, resolved
from hpctui.files.reader import Reader
from hpctui.files.rules import check_shared_defaults
from hpctui.files.shapes import Natives
from hpctui.files.yaml.problems import BadFile
from hpctui.files.yaml.tree import parse
from hpctui.model.errors import BadInput
from hpctui.model.site import Site
from hpctui.model.spelling import spelling_advice
from hpctui.model.text import printable


def shipped_sites() -> list[str]:
    """Return the names of the site profiles that ship with hpctui, sorted."""
    return sorted(path.stem for path in _shipped_folder().glob("*.yaml"))


def is_path(name_or_path: str) -> bool:
    """Whether a `site` value is the path of a file, and not the name of a shipped profile."""
    return "/" in name_or_path or name_or_path.lower().endswith((".yaml", ".yml"))


def site_file(name_or_path: str) -> Path:
    """Return the file of a site profile, or raise BadInput for an unknown name."""
    if is_path(name_or_path):
        return resolved(name_or_path)
    if (name := name_or_path.lower()) not in shipped_sites():
        remedy = f"{spelling_advice(name, shipped_sites())} (or give the path of your own)"
        raise BadInput(printable(f'there is no site profile "{name_or_path}"; {remedy}'))
    return _shipped_folder() / f"{name}.yaml"


def load_site(name_or_path: str, natives: Natives) -> Site:
    """Read and check a site profile. One with no name is named after its file."""
    path = site_file(name_or_path)
    reader = Reader(str(path), natives)
    if (root := parse(read_text(path), str(path))).empty:
        raise BadFile.at(str(path), 1, 'this site profile is empty; give it keys, like "scheduler", or name no site')
    site = reader.read(root, Site)
    check_shared_defaults(reader, site.defaults, ("defaults",))
    reader.finish()
    return site if site.name else structs.replace(site, name=printable(path.stem))


def _shipped_folder() -> Path:
    from importlib import resources  # takes a while, and most commands need no profile

    return Path(str(resources.files("hpctui") / "presets/sites"))
