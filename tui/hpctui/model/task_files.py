"""The files that each task of a job reads and creates, and checksums of what its results depend on."""

import hashlib
import posixpath
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

from msgspec.structs import replace

from hpctui.model.native_settings import settings_that_shape_work
from hpctui.model.pairing import Pairing
from hpctui.model.scalar import to_json
from hpctui.model.spec import INDEX_VARIABLE, DependencyKind, JobSpec

_DEFINING_KEYS = "run command steps args env setup modules cwd container conda launcher reads creates".split()
_INDEX_WORDS = (INDEX_VARIABLE, "_ARRAY", "_TASK_ID", "JOBINDEX")
"""Parts of the names under which hpctui and the schedulers give a task its index."""
_SCRIPT = re.compile(
    r"(?m)(?:^|[;&|(])[ \t]*(\./[\w.+/-]+)(?=[\s;&|)]|$)"
    r"""|(?<![^\s"'=<])(?<!> )([\w./][\w.+/-]*\.(?:py|[Rr]|Rmd|sh|bash|jl|pl|m|awk|js|jar|ipynb))(?=[\s"';&|)]|$)"""
)
_Paths = list[tuple[str, ...]]


def checksum(text: str) -> str:
    """Return a short checksum that is safe to compare."""
    return hashlib.blake2b(text.encode(errors="surrogateescape"), digest_size=12).hexdigest()


class TaskFiles:
    """One job's files, with an entry for each task in the order of the indices. Paths start in the workdir."""

    def __init__(self, spec: JobSpec, script: str) -> None:
        self._spec, self._script = spec, script

    @cached_property
    def positions(self) -> dict[int, int]:
        """The place of each index in these lists."""
        return {index: at for at, index in enumerate(self._spec.task_indices)}

    @cached_property
    def reads(self) -> _Paths:
        """What each task needs: its `reads`, and its container if that is a file."""
        image = self._spec.image
        images = self._spec.each_filled(image) if image and "://" not in image else None
        own = self._resolved(self._spec.reads)
        return [(*paths, posixpath.normpath(each)) for paths, each in zip(own, images, strict=True)] if images else own

    @cached_property
    def scripts(self) -> _Paths:
        """The scripts and programs that each task's work names by a plain path, whether or not there are such files."""
        spec = self._spec
        commands = [spec.command, *(step.command for step in spec.steps)]
        common = _scripts_in("\n".join([spec.run or self._script, *spec.setup, *map(" ".join, commands)]))
        if not spec.each:
            return self._resolved(common)
        return [
            tuple(posixpath.normpath(posixpath.join(folder, path)) for path in [*common, *_scripts_in(line)])
            for (folder,), line in zip(self._resolved(["."]), spec.each, strict=True)
        ]

    @cached_property
    def creates(self) -> _Paths:
        """What each task makes."""
        return self._resolved(self._spec.creates)

    @cached_property
    def names(self) -> list[str]:
        """The name of each task's record, which is the same in every run that creates those paths."""
        return [checksum("\0".join(sorted(paths))) for paths in self.creates]

    @cached_property
    def definitions(self) -> list[str]:
        """A checksum of each task's work, environment and parameters, and of its index if the work names that."""
        spec = self._spec
        defining = replace(JobSpec(), **{key: getattr(spec, key) for key in _DEFINING_KEYS})
        shared = to_json(replace(defining, env=dict(sorted(spec.env.items())))).decode() + self._script
        shared += "\0".join(settings_that_shape_work(spec))
        names = sorted(spec.parameter_names)
        by_index = any(word in shared + "".join(spec.each) for word in _INDEX_WORDS)
        columns = [*map(spec.column, names + [INDEX_VARIABLE] * by_index), *[spec.each] * bool(spec.each)]
        start = checksum("\0".join([shared, *names]))
        rows = zip(*columns, strict=True) if columns else [()] * len(spec.task_indices)
        return [checksum("\0".join((start, *row))) for row in rows]

    def _resolved(self, texts: Sequence[str]) -> _Paths:
        """Return each task's paths. As in its commands, they are written relative to its `cwd`."""
        spec = self._spec
        folder = posixpath.join(spec.cwd or "", f"rep${{{INDEX_VARIABLE}}}" * bool(spec.replicates))
        columns = [spec.each_filled(text) for text in texts]
        if folder:
            columns = [list(map(posixpath.join, spec.each_filled(folder), column)) for column in columns]
        if not columns:
            return [()] * len(spec.task_indices)
        return list(zip(*(map(posixpath.normpath, column) for column in columns), strict=True))


def _scripts_in(shell_text: str) -> list[str]:
    """Return the words that are run as `./name`, and those with the suffix of a script."""
    return list(dict.fromkeys(program or script for program, script in _SCRIPT.findall(shell_text)))


def parents_checksums(
    spec: JobSpec, pairings: dict[str, Pairing], tries: Callable[[str], dict[int, str]]
) -> dict[int, str]:
    """Return a checksum of the very tasks and tries that each task runs after. `tries` names a parent's, by index."""

    def of(names: Iterable[str]) -> str:
        return checksum(" ".join(sorted(names)))

    whole = of(
        f"{kind}:{name}"
        for kind, parent in spec.parents
        if kind is not DependencyKind.EACH
        for name in tries(parent).values()
    )
    own: dict[int, list[str]] = {index: [whole] for index in spec.task_indices}
    for parent, pairing in pairings.items():
        names = tries(parent)
        for children, partners in pairing.groups(spec.task_indices):
            group = of(names[index] for index in partners)
            for child in children:
                own[child].append(group)
    return {index: of(parts) if pairings else whole for index, parts in own.items()}
