"""Cleaning selections: first the list of files, to show or to ask about, and then their removal."""

from collections.abc import Collection, Sequence

from msgspec import Struct

from hpctui.api.client import Client
from hpctui.model.errors import BadInput
from hpctui.model.results import DEFAULT_KINDS, FILE_KINDS, FileKind
from hpctui.model.selection import Selection, by_cluster
from hpctui.operations.clean import Cleanable, clean, cleanable, forget


class CleanPlan(Struct, frozen=True):
    """The files that `clean` would remove, and the runs that it would forget."""

    client: Client
    found: Sequence[Cleanable]
    kinds: Sequence[FileKind]
    """The kinds of file that were asked for, and of which there are some."""
    folders: dict[tuple[str, str], str]
    """The folder of each run to forget, by its cluster and id."""
    force: bool

    def paths(self, kinds: Collection[FileKind] | None = None) -> list[str]:
        """List the files of these kinds, by default of all that were asked for."""
        return [path for each in self.found for path in each.paths(self.kinds if kinds is None else kinds)]

    async def remove_files(self, kinds: Collection[FileKind] | None = None) -> list[str]:
        """Remove `paths(kinds)`, if their jobs are still ended, and return those that were removed."""
        return [path for each in self.found for path in await clean(each, self.kinds if kinds is None else kinds)]

    async def forget_runs(self) -> list[str]:
        """Remove the runs' records and entries, and return a line on each."""
        lines = []
        for (cluster, run), folder in self.folders.items():
            gone = await forget(self.client.session(cluster), run, force=self.force)
            lines.append(
                f"forgot {run}" + ("" if gone else f"; {folder} stays, as it holds files that are not hpctui's")
            )
        return lines


async def plan_clean(
    client: Client,
    selections: Sequence[Selection],
    kinds: Collection[FileKind] = (),
    *,
    forget: bool = False,
    force: bool = False,
) -> CleanPlan:
    """Find the selections' files of these kinds. `force` also takes jobs whose state is unknown.

    With no kinds, it finds the scripts and logs and, for `forget`, the uploads.
    """
    if forget and kinds:
        raise BadInput("--forget removes every kind of file; leave out --scripts, --stdout, --stderr and --uploads")
    if forget and not all(each.whole and each.run for each in selections):
        raise BadInput("--forget takes whole runs only; name them by their ids, or leave it out")
    kinds = kinds or (FILE_KINDS if forget else DEFAULT_KINDS)
    found = [
        await cleanable(client.session(name), jobs, force=force, uploads="uploads" in kinds)
        for name, jobs in by_cluster(selections).items()
    ]
    present = {kind for each in found for held in each.files.values() for kind in held}
    runs = {
        each.run: (each.cluster, client.session(each.cluster).snapshot.runs[each.run].run)
        for each in selections
        if forget
    }
    folders = {(name, run.id): run.workdir if run.plans[0].own_folder else run.folder for name, run in runs.values()}
    wanted = [kind for kind in FILE_KINDS if kind in present and kind in kinds]
    return CleanPlan(client, found, wanted, folders, force)
