"""Labels, metrics and reuse, in the dashboard."""

import re

from tests.support.dashboard import dashboard, outside
from tests.support.stories import UNTIL_GO

TUNE = f"""
    name: tune
    table: [{{sample: S1, rate: 3}}, {{sample: S2, rate: 1}}, {{sample: S3, rate: 2}}]
    metrics: {{loss: 'loss=(\\S+)'}}
    run: seq -f loss=%g 9 -1 $rate; {UNTIL_GO}; [ $sample != S3 ]
"""


async def test_tasks_go_by_name_and_the_best_is_one_key_away(local):
    run = await outside(local.submit, TUNE)
    async with dashboard() as screen:
        await screen.sees_row("tune", state="running")
        await screen.until(lambda: len(screen.app.client.monitor("test").snapshot.metrics.get(run, ())) == 3)
        await screen.press("m")
        await screen.sees("LOSS ↑", "tune[S2]")
        assert screen.row("S2").startswith("│▌")
        assert re.search(r"rate=1 .* 1 +█.*▁ ", screen.row("S2"))
        await screen.press("m")
        await screen.sees("LOSS ↓", "tune[S1]")
        await outside(local.sh, "touch go")
        await screen.sees(f"{run}/tune[S3] failed")
        await screen.press("g", "V")
        await screen.sees("Report of", "label  sample  rate")
        await screen.press("escape", "2")
        await screen.sees("tune[S3]: exit code 1")
        await screen.press("1", "slash")
        await screen.type("rate=2\n")
        await screen.sees("1 of 3 match")
        assert (bool(screen.row("S3")), bool(screen.row("S1"))) == (True, False)


async def test_compose_says_what_is_up_to_date_and_can_run_it_all_the_same(local, project):
    project.write({"flow.yaml": "{table: s.csv, run: echo $s | tee -a ran > $s, creates: [$s]}", "s.csv": "s\nA\n"})
    await outside(project.finish)
    project.write({"s.csv": "s\nA\nB\n"})
    async with dashboard(pane="compose", file=project.folder / "flow.yaml") as screen:
        await screen.sees("# sets s")
        await screen.press("ctrl+s")
        await screen.sees("Reuses   flow[A]  up to date", "Runs     flow[B]  it has not run before", "F run all")
        await screen.press("F")
        await screen.until(lambda: sorted(local.sh("cat ran").split()) == ["A", "A", "B"])
