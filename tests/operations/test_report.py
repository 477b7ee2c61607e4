"""Metrics and the report."""

import csv
import json

import pytest

from hpctui.model.metrics import MAX_POINTS, Series
from hpctui.tracking import metrics
from tests.support.cluster import hpctui
from tests.support.stories import UNTIL_GO

TUNE = r"""
    table: [{name: '=1+2', lr: -0.1, loss: 5}, {name: 'b|c', lr: 10, loss: nan}, {name: d, lr: 9, loss: 2e-1}]
    metrics: {loss: 'loss=(\S+)', step: 'step (\d+)'}
    run: printf 'loss=9,\rloss=\033[1m%s\033[0m' $loss; echo step 3 >&2
"""


def report(run, *flags):
    return json.loads(hpctui("report", run, "--format", "json", *flags).stdout)


@pytest.mark.parametrize("scheduler", ["local", "slurm", "htcondor"])
def test_a_row_for_each_task_with_its_last_metrics(use_cluster, scheduler):
    run = use_cluster(scheduler).finish(TUNE)
    rows = report(run, "--sort", "loss")
    assert [(row["label"], row["loss"], row["step"]) for row in rows] == [
        ("d", 0.2, 3),
        ("=1+2", 5, 3),
        ("b|c", None, 3),
    ]
    assert (rows[0]["parameters.loss"], rows[0]["state"], rows[0]["seconds"] >= 0) == ("2e-1", "done", True)
    assert [row["lr"] for row in report(run, "--sort=-lr")] == ["10", "9", "-0.1"]
    first = next(csv.DictReader(hpctui("report", run, "--format", "csv").stdout.splitlines()))
    assert (first["name"], first["lr"]) == ("'=1+2", "-0.1")
    assert r"| b\|c |" in hpctui("report", run, "--format", "md").stdout
    assert hpctui("report", run).stdout.splitlines()[2].split()[-2:] == ["nan", "3"]
    assert 'did you mean "loss"' in hpctui("report", run, "--sort", "los", code=2).stderr


def test_peak_memory_comes_from_accounting(slurm):
    run = slurm.finish("{run: 'x=$(head -c 50M /dev/zero | tr \"\\0\" x); sleep 4', memory: 900M}")
    assert 50 << 20 <= report(run)[0]["peak_memory_bytes"] < 900 << 20


def test_a_log_is_read_from_where_the_last_reading_ended_and_never_to_half_a_line(local, monkeypatch):
    monkeypatch.setattr(metrics, "BYTES_PER_COMMAND", 20)
    work = f"seq -f 'best=%g' 7 7; seq -f 'n=%g' 99; printf n=1; touch half; {UNTIL_GO}; printf 00"
    run = local.submit(json.dumps({"run": work, "metrics": {"n": r"^n=(\d+)", "best": r"best=(\d+)"}}))
    local.sh("until [ -e half ]; do sleep 0.1; done")
    local.reaches(run, {"flow": "running"})
    assert (report(run)[0]["n"], report(run)[0]["best"]) == (99, 7)
    local.sh("printf best=8 | dd of=$(ls hpctui-runs/*/logs/flow.out) conv=notrunc 2>/dev/null; touch go")
    hpctui("wait", run)
    assert (report(run)[0]["n"], report(run)[0]["best"]) == (100, 7)


@pytest.mark.parametrize(("pattern", "message"), [("loss=", "one pair of parentheses"), ("(", "no regular expression")])
def test_a_bad_pattern_is_refused(local, pattern, message):
    assert message in hpctui("submit", local.write(f"{{run: x, metrics: {{a: '{pattern}'}}}}"), code=2).stderr


def test_a_series_stays_small_and_evenly_spaced():
    series = Series(0)
    for start in range(0, 7000, 7):
        series = series.extended([float(value) for value in range(start, start + 7)])
    assert (series.last, series.points) == (6999, tuple(range(0, 7000, series.step)))
    assert len(series.points) <= MAX_POINTS
    assert series.sparkline(8) == "▁▂▃▄▅▆▇█"
