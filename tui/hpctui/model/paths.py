"""Paths on a cluster, as text."""


def is_within(path: str, folder: str) -> bool:
    """Whether a path is the folder, or lies in it. Both are in their shortest form."""
    return f"{path}/".startswith(f"{folder}/")


def folders_above(path: str) -> list[str]:
    """Return the folders above a path, the nearest first."""
    folders = []
    while path := path.rpartition("/")[0]:
        folders.append(path)
    return folders
