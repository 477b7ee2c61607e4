"""The draft that is being written, where it is meant to run, and its preview, which follows it in the background."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from hpctui.compose.clusters import KnownClusters
from hpctui.compose.draft import Draft
from hpctui.compose.editing import jobs_of, parents_of
from hpctui.compose.preview import (
    ClusterFacts,
    Preview,
    PreviewTarget,
    RunIds,
    default_target,
    destination_of,
    fetch_cluster_facts,
    preview,
    preview_targets,
)
from hpctui.model.errors import BadInput, Error, Problem

Edit = Callable[[str, str], str]
"""A change to a draft: it gets the text and the stem of its file, and returns the new text."""


class ComposeSession:
    """The state of the Compose pane without its widgets: the draft, its target and its preview."""

    def __init__(self, clusters: KnownClusters, previewed: Callable[[], object], warn: Callable[[str], object]) -> None:
        self.clusters, self._previewed, self._warn = clusters, previewed, warn
        self.draft, self.preview, self.run_ids = Draft(), Preview(), RunIds()
        self.chosen: PreviewTarget | None = None
        self._facts: dict[str, ClusterFacts] = {}
        self._stale, self._scheduler, self._warned = asyncio.Event(), "", False
        self._seen: object = None
        self._tasks: set[asyncio.Task[None]] = set()
        self.changed()

    @property
    def decided(self) -> PreviewTarget | None:
        """The target that was chosen, or that the draft and the settings imply; None if the user must choose."""
        return self.chosen or self._default

    @property
    def target(self) -> PreviewTarget:
        """The target of the preview: the decided one, or else the first that there is."""
        return self.decided or preview_targets(self.clusters)[0]

    @property
    def target_title(self) -> str:
        """The target and its scheduler, as the preview's title."""
        if not self.target.is_cluster:
            return f"{self._scheduler} · only to look at"
        return " · ".join(filter(None, [f"On {self.target.name}", self._scheduler]))

    @property
    def facts(self) -> ClusterFacts:
        """What the target has reported about itself; empty until it has answered."""
        return self._facts.get(self.target.name, ClusterFacts()) if self.target.is_cluster else ClusterFacts()

    @property
    def current(self) -> bool:
        """Whether the preview is of the draft as it is now."""
        return self._seen == (self.draft.text, self.target)

    def begin(self, draft: Draft) -> None:
        """Switch to another draft, and keep a copy of the old one's unsaved changes."""
        self.draft.aside = True
        if self.draft.text == draft.text and self.draft.file == draft.file:
            self.draft.saved = self.draft.text  # the new draft has taken over its copy
        if complaint := _keep_draft(self.draft):
            self._warn(complaint)
        self.draft, self.preview, self._seen = draft, Preview(), None
        if self.chosen and default_target(self.clusters, draft.text) != default_target(self.clusters, ""):
            self.chosen = None  # it names a cluster of its own
        self.changed()

    def change(self, edit: Edit, topic: object = None) -> None:
        """Apply an edit to the draft. Successive edits with the same `topic` are undone together."""
        named = self._default
        self.draft.change(lambda text: edit(text, self.draft.path_for(text).stem), topic)
        self.changed()
        if self._default != named:
            self.chosen = None  # the cluster that the draft now names beats an earlier choice

    async def precompute_edit(self, edit: Edit, topic: object) -> None:
        """Do the slow work of a `change` in a thread, so that the change itself finds its results cached."""
        draft, base = self.draft, self.draft.base(topic)

        def work() -> None:
            with suppress(BadInput):  # `change` will report it
                text = edit(base, draft.path_for(base).stem)
                parents_of(text, draft.path_for(text).stem)

        await asyncio.to_thread(work)

    def changed(self) -> None:
        """Read the draft's jobs and cluster again, and ask for a new preview."""
        text, self.stem = self.draft.text, self.draft.path.stem
        self.jobs, self.parents = jobs_of(text, self.stem), parents_of(text, self.stem)
        self._default = default_target(self.clusters, text)
        self._stale.set()

    def choose(self, target: PreviewTarget) -> None:
        """Make this the target, whatever the draft names."""
        self.chosen = target
        if target.is_cluster:
            self._fetch_facts(target.name)
        self._stale.set()

    def notice_clusters(self) -> None:
        """Ask the target for its limit and choices, if it has now answered a poll for the first time."""
        session = self.clusters.sessions.get(self.target.name)
        if self.target.is_cluster and session and session.snapshot.user and not session.snapshot.error:
            self._fetch_facts(session.name)

    def _fetch_facts(self, name: str) -> None:
        async def ask() -> None:
            with suppress(Error):  # completions are optional, and submitting reports what is wrong
                self._facts[name] = await fetch_cluster_facts(self.clusters.session(name))
            self._stale.set()

        if name not in self._facts:
            self._facts[name] = ClusterFacts()
            self._tasks.add(asyncio.create_task(ask()))
            self._stale.set()

    async def work(self) -> None:
        """Store the draft and renew its preview after each change, until cancelled."""
        while await self._stale.wait():
            self.notice_clusters()
            self._stale.clear()
            draft, text, target = self.draft, self.draft.text, self.target
            if (complaint := await asyncio.to_thread(_keep_draft, draft)) and not self._warned:
                self._warned = True
                self._warn(complaint)
            try:
                to = destination_of(self.clusters, target, self.facts)
                seen = await asyncio.to_thread(preview, text, draft.path, to, self.run_ids)
            except BadInput as error:
                to, seen = None, Preview([Problem(("cluster",), str(error))])
            if draft is self.draft:
                self.preview, self._seen, self._scheduler = seen, (text, target), to.scheduler.title if to else ""
                self._previewed()

    def close(self) -> None:
        """Stop asking the clusters, and keep a copy of unsaved changes."""
        for task in self._tasks:
            task.cancel()
        _keep_draft(self.draft)


def _keep_draft(draft: Draft) -> str:
    """Store a copy of the draft. Return a warning if that failed, and else ""."""
    try:
        draft.keep()
    except BadInput as error:
        return f"The draft will be lost unless you save it: {error}"
    return ""
