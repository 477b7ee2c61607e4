"""Where the user is in the Graph pane: which pipeline, which chart of it, and which node."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from hpctui.drawing.pipelines import Pipeline, pipeline_of, pipelines
from hpctui.model.job import JobStatus, tally
from hpctui.model.snapshot import Snapshot
from hpctui.ui.graph.captions import most_urgent
from hpctui.ui.graph.chart import Chart

MAX_BOXED_NODES = 40
"""A graph that shows more nodes than this opens in the compact view."""


class GraphPosition:
    """The user's position in one pipeline. `cursor` is always a key of `chart.shown`."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline
        chart = Chart.of(pipeline.dag)
        self.chart = replace(chart, compact=len(chart.shown) > MAX_BOXED_NODES)
        self.cursor = next(iter(self.chart.shown))
        self._trail: dict[tuple[str, bool], str] = {}
        self.point_at(pipeline.jobs_of(pipeline.jobs))

    def update(self, pipeline: Pipeline) -> None:
        """Take a newer state of the pipeline. The chart and its layout are kept unless the shape has changed."""
        if pipeline.shape != self.pipeline.shape and pipeline.dag != self.chart.dag:
            chart = Chart.of(pipeline.dag, self.chart.opened, compact=self.chart.compact)
            key = self.cursor if self.cursor in pipeline.dag else next(iter(pipeline.dag))
            # One job must not turn into a whole fan under a key that is about to act on it.
            self.go(key, chart if self.chart.shown[self.cursor].members else chart.revealing(key))
        self.pipeline = pipeline

    def point_at(self, jobs: Sequence[JobStatus]) -> None:
        """Move to the node of these jobs or, if they have several, to the one that most needs attention."""
        if (job := most_urgent(jobs)) and (key := self.pipeline.key_of(job)) in self.chart.dag:
            alone = all(self.pipeline.key_of(other) == key for other in jobs)
            self.go(key, self.chart.revealing(key) if alone else self.chart)

    def go(self, key: str, chart: Chart | None = None) -> None:
        """Move to a node or to its folded fan, in another chart if one is given."""
        self.chart = chart or self.chart
        self.cursor = self.chart.shown_key(key)

    def follow_edge(self, forward: bool) -> None:
        """Move to a child, or to a parent, and remember the way back."""
        end = self.chart.along(self.cursor, forward, self._trail.get((self.cursor, forward)))
        if end != self.cursor:
            self._trail[end, not forward] = self.cursor
            self.cursor = end

    def matches(self, text: str) -> list[str]:
        """Return the nodes with this text in their name, or with tasks in the state of this name.

        An exact name comes first.
        """
        text, dag, jobs = text.strip().casefold(), self.chart.dag, self.pipeline.jobs
        found = [key for key in dag if text in dag[key].name.casefold() or text in tally(jobs.get(key, ()))]
        return sorted(found, key=lambda key: dag[key].name.casefold() != text) if text else []

    @property
    def members(self) -> dict[str, Sequence[JobStatus]]:
        """The jobs under the cursor, by the key of their own node."""
        return {key: jobs for key in self.chart.members(self.cursor) if (jobs := self.pipeline.jobs.get(key))}


def newest_first(snapshots: Mapping[str, Snapshot], current: Pipeline | None) -> list[Pipeline]:
    """Return all pipelines, newest first.

    `current` is among them in its present state, even if it is a lone job or another user's.
    """
    found = [pipeline for snapshot in snapshots.values() for pipeline in pipelines(snapshot)]
    if current and current.cluster in snapshots and not any(each.continues(current) for each in found):
        found += filter(
            None, [pipeline_of(snapshots[current.cluster], current.run, current.dagman or next(iter(current.jobs), ""))]
        )
    return sorted(found, key=lambda pipeline: (-pipeline.created, pipeline.cluster, pipeline.title))
