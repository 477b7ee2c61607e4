"""The settings file, and the folders that hpctui keeps its own files in."""

import os
from pathlib import Path

from msgspec import structs

from hpctui.files.disk import read_text, resolved, write_text
from hpctui.files.document import get_value, set_value
from hpctui.files.reader import Reader
from hpctui.files.rules import check_shared_defaults
from hpctui.files.shapes import Natives
from hpctui.files.sites import is_path, site_file
from hpctui.files.yaml.tree import parse
from hpctui.model.errors import BadInput
from hpctui.model.settings import ClusterSettings, Settings
from hpctui.model.text import printable


def config_path(given: Path | None) -> Path:
    """Return the path of the settings file: the given one, or else $HPCTUI_CONFIG, or else the default place."""
    return _named_config(given) or _xdg_folder("XDG_CONFIG_HOME", ".config") / "hpctui" / "config.yaml"


def state_folder() -> Path:
    """Return the folder on this machine in which hpctui keeps its own files, such as the store and drafts."""
    return _xdg_folder("XDG_STATE_HOME", ".local/state") / "hpctui"


def load_settings(given: Path | None, natives: Natives) -> Settings:
    """Read and check the settings. The file at the default place may be missing; one that the user named may not."""
    path = config_path(given)
    if not _named_config(given) and not os.path.lexists(path):
        return Settings()
    reader = Reader(str(path), natives)
    settings = reader.read(parse(read_text(path), str(path)), Settings)
    folder = path.absolute().parent
    clusters = {name: _checked_cluster(reader, name, cluster, folder) for name, cluster in settings.clusters.items()}
    reader.finish()
    notify = settings.notify
    if notify and "/" in notify[0]:
        notify = (str(resolved(notify[0], folder)), *notify[1:])
    return structs.replace(settings, clusters=clusters, notify=notify)


def add_cluster(given: Path | None, name: str, cluster: ClusterSettings) -> None:
    """Add a cluster to the settings file, which is created if it is missing. The rest of its text stays as it is."""
    path = config_path(given)
    text = read_text(path) if os.path.lexists(path) else ""
    parse(text, str(path))  # so that a fault in it is told with the file's name
    if get_value(text, ("clusters", name)) is not None:
        raise BadInput(printable(f'{path} has a cluster "{name}" already; choose another name, or edit that one'))
    write_text(path, set_value(text, ("clusters", name), cluster))


def set_scheduler(given: Path | None, name: str, scheduler: str) -> None:
    """Write a cluster's scheduler into the settings file."""
    path = config_path(given)
    write_text(path, set_value(read_text(path), ("clusters", name, "scheduler"), scheduler))


def _checked_cluster(reader: Reader, name: str, cluster: ClusterSettings, folder: Path) -> ClusterSettings:
    """Report a cluster's faults, and return it with its paths on this machine made absolute."""
    path = ("clusters", name)
    if not name.strip() or printable(name) != name:
        reader.report(path, "a cluster's name can't be empty, or hold a control character; rename it")
    if cluster.host and (cluster.host.startswith("-") or " " in cluster.host):
        reader.report((*path, "host"), "takes an ssh alias or user@host; put ssh's options in your ssh_config")
    check_shared_defaults(reader, cluster.defaults, (*path, "defaults"))
    if cluster.site and is_path(cluster.site):
        cluster = structs.replace(cluster, site=str(resolved(cluster.site, folder)))
    elif cluster.site:
        try:
            cluster = structs.replace(cluster, site=site_file(cluster.site).stem)
        except BadInput as error:
            reader.report((*path, "site"), str(error))
    if cluster.ssh_config:
        cluster = structs.replace(cluster, ssh_config=str(resolved(cluster.ssh_config, folder)))
    return cluster


def _named_config(given: Path | None) -> Path | None:
    """Return the settings file that the user named, by flag or by variable, or None."""
    named = given or os.environ.get("HPCTUI_CONFIG")
    return resolved(named) if named else None


def _xdg_folder(variable: str, default: str) -> Path:
    """Return an XDG base folder. As the specification asks, an empty or relative value is ignored."""
    folder = Path(os.environ.get(variable, ""))
    return folder if folder.is_absolute() else Path.home() / default
