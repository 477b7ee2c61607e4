"""Asking a cluster for what planning must know of it."""

from msgspec.structs import replace

from hpctui.planning.attempts import Destination
from hpctui.tracking.session import ClusterSession
from hpctui.transport.together import together


async def destination(session: ClusterSession, *, arrays: bool) -> Destination:
    """Return what planning must know of the cluster. With `arrays`, that includes its array limit."""

    async def all_but_ceilings() -> Destination:
        scheduler = session.scheduler
        return Destination(
            scheduler, session.site, session.settings,
            array_limit=await session.drive(scheduler.array_limit()) if arrays else None,
            controller=await session.controller_name(),
            checks_after=await session.drive(scheduler.trusts_forgotten_parents()),
        )  # fmt: skip

    await session.detect_scheduler()
    to, ceilings = await together(all_but_ceilings(), session.ceilings())
    return replace(to, ceilings=ceilings)
