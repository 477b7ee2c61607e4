"""The draft that is being written, where it is meant to run, and its preview, which follows it in the background."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from hpctui.compose.clusters import KnownClusters
from hpctui.compose.draft import Draft
from hpctui.compose.editing import jobs_of, parents_of
from hpctui.compose.preview import (
    Offer,
    Preview,
    PreviewTarget,
    RunIds,
    default_target,
    destination_of,
    offer_of,
    preview,
    preview_targets,
)
from hpctui.model.errors import BadInput, Error, Problem

Edit = Callable[[str, str], str]
"""It gets the text and the stem of its file."""


class ComposeSession:
    def __init__(self, clusters: KnownClusters, previewed: Callable[[], object], warn: Callable[[str], object]) -> None:
        self.clusters, self._previewed, self._warn = clusters, previewed, warn
        self.draft, self.preview, self.run_ids = Draft(), Preview(), RunIds()
        self.chosen: PreviewTarget | None = None
        self._offers: dict[str, Offer] = {}
        self._stale, self._scheduler, self._warned = asyncio.Event(), "", False
        self._seen: object = None
        self._tasks: set[asyncio.Task[None]] = set()
        self.changed()

    @property
    def decided(self) -> PreviewTarget | None:
        return self.chosen or self._default

    @property
    def target(self) -> PreviewTarget:
        return self.decided or preview_targets(self.clusters)[0]

    @property
    def target_title(self) -> str:
        if not self.target.is_cluster:
            return f"{self._scheduler} · only to look at"
        return " · ".join(filter(None, [f"On {self.target.name}", self._scheduler]))

    @property
    def offer(self) -> Offer:
        return self._offers.get(self.target.name, Offer()) if self.target.is_cluster else Offer()

    @property
    def current(self) -> bool:
        """Whether the preview is of the draft as it is now."""
        return self._seen == (self.draft.text, self.target)

    def begin(self, draft: Draft) -> None:
        self.draft.aside = True
        if self.draft.text == draft.text and self.draft.file == draft.file:
            self.draft.saved = self.draft.text  # the new draft has taken over its copy
        if complaint := _kept(self.draft):
            self._warn(complaint)
        self.draft, self.preview, self._seen = draft, Preview(), None
        if self.chosen and default_target(self.clusters, draft.text) != default_target(self.clusters, ""):
            self.chosen = None  # it names a cluster of its own
        self.changed()

    def change(self, edit: Edit, topic: object = None) -> None:
        named = self._default
        self.draft.change(lambda text: edit(text, self.draft.path_for(text).stem), topic)
        self.changed()
        if self._default != named:
            self.chosen = None  # the later word counts

    async def precompute_edit(self, edit: Edit, topic: object) -> None:
        """Does the work of a `change` in a thread, which leaves it only cached results to collect."""
        draft, base = self.draft, self.draft.base(topic)

        def work() -> None:
            with suppress(BadInput):  # the change will tell of it
                text = edit(base, draft.path_for(base).stem)
                parents_of(text, draft.path_for(text).stem)

        await asyncio.to_thread(work)

    def changed(self) -> None:
        text, self.stem = self.draft.text, self.draft.path.stem
        self.jobs, self.parents = jobs_of(text, self.stem), parents_of(text, self.stem)
        self._default = default_target(self.clusters, text)
        self._stale.set()

    def choose(self, target: PreviewTarget) -> None:
        self.chosen = target
        if target.is_cluster:
            self._ask(target.name)
        self._stale.set()

    def notice_clusters(self) -> None:
        """The target may have answered for the first time."""
        session = self.clusters.sessions.get(self.target.name)
        if self.target.is_cluster and session and session.snapshot.user and not session.snapshot.error:
            self._ask(session.name)

    def _ask(self, name: str) -> None:
        async def ask() -> None:
            with suppress(Error):  # completions are a comfort, and submitting tells of what is wrong
                self._offers[name] = await offer_of(self.clusters.session(name))
            self._stale.set()

        if name not in self._offers:
            self._offers[name] = Offer()
            self._tasks.add(asyncio.create_task(ask()))
            self._stale.set()

    async def work(self) -> None:
        """Runs until it is cancelled."""
        while await self._stale.wait():
            self.notice_clusters()
            self._stale.clear()
            draft, text, target = self.draft, self.draft.text, self.target
            if (complaint := await asyncio.to_thread(_kept, draft)) and not self._warned:
                self._warned = True
                self._warn(complaint)
            try:
                to = destination_of(self.clusters, target, self.offer)
                seen = await asyncio.to_thread(preview, text, draft.path, to, self.run_ids)
            except BadInput as error:
                to, seen = None, Preview([Problem(("cluster",), str(error))])
            if draft is self.draft:
                self.preview, self._seen, self._scheduler = seen, (text, target), to.scheduler.title if to else ""
                self._previewed()

    def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        _kept(self.draft)


def _kept(draft: Draft) -> str:
    try:
        draft.keep()
    except BadInput as error:
        return f"The draft will be lost unless you save it: {error}"
    return ""
