"""Finding the cluster that has a target, which is RUN, RUN/JOB, RUN/JOB[3], ID or CLUSTER:ID."""

import re
from collections.abc import Sequence

from hpctui.api.client import Client
from hpctui.model.errors import BadInput, Error, Inconclusive, Refused, Unreachable
from hpctui.model.selection import Selection
from hpctui.model.spelling import nearest, spelling_advice
from hpctui.store.index import StoreError
from hpctui.tracking.lookup import RUN_ID, find_target, load_run
from hpctui.tracking.poll import poll
from hpctui.tracking.session import ClusterSession


async def resolve(client: Client, targets: Sequence[str], *, needs_queue: bool = True) -> list[Selection]:
    """Return a selection for each target, after a poll of each cluster that is involved.

    Without `needs_queue`, a run's folder will do while its scheduler is down.
    """
    places = [await _candidates(client, target) for target in targets]
    unanswered: dict[ClusterSession, Inconclusive] = {}
    for session in dict.fromkeys(session for candidates, _ in places for session in candidates):
        runs = {rest.partition("/")[0] for candidates, rest in places if session in candidates}
        try:
            for run in filter(RUN_ID.fullmatch, runs):
                await load_run(session, run)
            await poll(session, runs)
        except Inconclusive as error:
            if needs_queue or isinstance(error, Unreachable) or not runs <= session.snapshot.runs.keys():
                unanswered[session] = error
            else:
                await poll(session, runs, ask_queue=False)
    selections = []
    for target, (candidates, rest) in zip(targets, places, strict=True):
        found = {
            each: some for each in candidates if each not in unanswered and (some := await find_target(each, rest))
        }
        errors = [unanswered[each] for each in candidates if each in unanswered]
        if errors and not found:
            raise errors[0]
        if errors and not RUN_ID.fullmatch(rest.partition("/")[0]):  # that cluster may use this id too
            raise Inconclusive(f"{errors[0]}; to do without it, write {next(iter(found)).name}:{target}")
        if not found:
            raise _not_found(rest, candidates)
        if len(set(map(_queue_identity, found))) > 1:
            choices = " or ".join(f"{each.name}:{target}" for each in found)
            raise BadInput(f"{target} is on several clusters; write {choices}")
        selections.append(found[min(found, key=lambda each: each.name not in client.settings.clusters)])
    return selections


async def _candidates(client: Client, target: str) -> tuple[list[ClusterSession], str]:
    """Return the clusters that may have the target, and the target without its cluster."""
    if prefixed := re.fullmatch(r"([^/:\[]+):(.+)", target, re.DOTALL):
        return [client.session(prefixed[1])], prefixed[2]
    try:
        stored = [] if client.chosen else client.store.clusters_of(target.partition("/")[0])
    except StoreError:  # the poll reports it, and the run's folder will do
        stored = []
    return list(map(client.session, await client.clusters_with_schedulers(stored or client.cluster_names()))), target


def _queue_identity(session: ClusterSession) -> object:
    """Return what two names of one cluster share, as when a host was used with -c before the settings named it."""
    settings = session.settings
    return settings.host, settings.ssh_config, settings.setup, session.scheduler.name


def _not_found(target: str, candidates: Sequence[ClusterSession]) -> Error:
    run = target.partition("/")[0]
    runs = [name for each in candidates for name in each.snapshot.runs]
    shown = target or '""'
    message = f"there is no run or job {shown} on {' or '.join(each.name for each in candidates)}"
    if place := next((each.snapshot.elsewhere[run] for each in candidates if run in each.snapshot.elsewhere), None):
        return Refused(f"{message}; it was submitted to {place}")
    return Refused(f"{message}; {spelling_advice(run, runs)}" if nearest(run, runs) else message)
