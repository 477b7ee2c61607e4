"""Composing, as a user does it."""

import asyncio
import tempfile
import threading
from pathlib import Path

import pytest
from textual.events import Paste

from hpctui.compose import starting
from hpctui.compose.draft import kept_drafts
from hpctui.files.document import set_value
from hpctui.model.errors import Unreachable
from hpctui.operations import submit
from tests.support.dashboard import dashboard, outside
from tests.support.staged import staged
from tests.support.stories import sbatch_as
from tests.support.waiting import until

FLOW = """\
# Aligns the reads.
defaults: {time: 30m}
jobs:
  prepare:
    run: ./prepare.sh > seeds.txt  # quick
  simulate:
    after: [prepare]
    array: 1-100%10
    command: [./sim, --seed, $HPCTUI_INDEX]
    cpus: 4  # no faster with more
  report:
    after_any: [simulate]
    run: python report.py "$HOME"
"""


def compose(text=FLOW, **options):
    Path("align.yaml").write_text(text)
    return dashboard(pane="compose", file=Path("align.yaml"), **options)


def draft(screen):
    return screen.app.pane.session.draft.text


async def go_to(screen, label):
    for _ in range(80):
        if screen.app.pane.form.row.label == label:
            return
        await screen.press("tab")
    raise AssertionError(f"no row is labelled {label}\n{screen.text}")


async def choose(screen, label):
    await screen.sees("enter choose")
    options = [str(each) for each in screen.app.screen.options.values()]
    await screen.press(*["down"] * next(at for at, each in enumerate(options) if label in each), "enter")


@pytest.mark.parametrize("size", [(80, 24), (120, 36)])
async def test_the_look(monkeypatch, steady_run_ids, size):
    Path("align.yaml").write_text(FLOW)
    async with staged(monkeypatch, size, pane="compose", file=Path("align.yaml")) as screen:
        await screen.press("j", "enter")
        await go_to(screen, "time")
        await screen.type("90")
        await screen.sees("could be 90m")
        await screen.matches("compose")


async def test_the_script_follows_the_form_and_the_target(local):
    async with compose("run: ./solve\nqueue: long\n") as screen:
        await screen.sees("! it has no effect on `local`")
        await screen.press("enter")
        await go_to(screen, "time")
        await screen.type("2h")
        shown = {"Slurm": "#SBATCH --time=02:00:00", "LSF": "#BSUB -W", "PBS": "#PBS -l walltime=02:00:00"}
        for scheduler, line in (shown | {"HTCondor": "getenv = False"}).items():
            await screen.press("ctrl+t")
            await choose(screen, scheduler)
            await screen.sees(line, "./solve")


async def test_keys_that_come_at_once_keep_their_order(local):
    async with dashboard(pane="compose") as screen:
        screen.burst("n", "first", "enter", "exq", "ctrl+n", "second", "enter", "ls", "ctrl+s", "y")
        await screen.sees("Submit to test?")
        assert draft(screen) == "jobs:\n  first:\n    run: exq\n  second:\n    after: [first]\n    run: ls\n"
    assert not local.files()


async def test_jobs_are_renamed_duplicated_and_deleted_and_undo_takes_it_all_back(local):
    async with compose() as screen:
        screen.burst("r", "report")
        await screen.sees('there is a job "report" already')
        screen.burst("s", "escape", "jd", "again", "escape", "kkx")
        await screen.sees("Deleted simulate")
        assert list(screen.app.pane.session.parents.items()) == [
            ("reports", {}),
            ("report", {}),
            ("again", {"reports": ["after"]}),
        ]
        await screen.press("u", "u", "u", "u")
        assert draft(screen) == FLOW
        await screen.press("U")
        assert draft(screen) == FLOW.replace("  prepare:", "  reports:").replace("[prepare]", "[reports]")


async def test_parents_are_picked_and_a_cycle_cannot_be(local):
    async with compose() as screen:
        await screen.press("p")
        await screen.sees("would make a cycle")
        await screen.press("space", "down", "right", "enter")
        assert draft(screen) == FLOW
        await screen.press("G", "p", "space", "up", "right", "right", "right")
        await screen.sees("only if it has failed")
        await screen.press("enter")
        await screen.sees("prepare (failed)")
        assert screen.app.pane.session.parents["report"] == {"prepare": ["after_failed"]}


async def test_folded_keys_are_reached(local):
    async with compose("run: ls\n") as screen:
        await screen.press("enter")
        await go_to(screen, "▸ native")
        await screen.press("enter")
        await go_to(screen, "slurm.directives")
        screen.app.post_message(Paste("--exclusive\r\n-C \x1bfast"))
        await screen.until(lambda: "-C" in draft(screen))
        assert draft(screen) == "run: ls\nslurm:\n  directives:\n    - --exclusive\n    - -C fast\n"


async def test_queues_complete_from_the_cluster(slurm):
    async with compose("run: ls\n") as screen:
        await screen.press("enter")
        await go_to(screen, "queue")
        await screen.sees("batch  debug  gpu")
        await screen.press("d", "tab")
        await screen.sees("#SBATCH --partition=debug")
        await screen.press("x", "ctrl+s")
        await screen.sees("This can't be submitted", "invalid partition")
        await screen.press("y", "escape")
    assert not slurm.files()


async def test_a_value_keeps_its_comment_and_saving_asks_before_one_is_lost(local):
    async with compose() as screen:
        await screen.press("j", "enter")
        await go_to(screen, "cpus")
        await screen.press("backspace", "8", "escape", "s")
        await screen.sees("Saved align.yaml")
        assert Path("align.yaml").read_text() == FLOW.replace("cpus: 4", "cpus: 8")
        await screen.press("x", "s")
        await screen.sees("Save without 1 comment", "# no faster with more")
        await screen.press("escape")
        assert "simulate" in Path("align.yaml").read_text()


async def test_a_file_that_changed_on_disk_is_not_overwritten(local):
    async with compose("run: ls\n") as screen:
        Path("align.yaml").write_text("run: theirs\n")
        screen.burst("enter", "down", " -l", "escape", "s")
        await screen.sees("has changed on disk")
        await choose(screen, "another name")
        await screen.sees("Save as")
        screen.burst("mine", "enter")
        await screen.sees("Saved mine.yaml")
    assert (Path("align.yaml").read_text(), Path("mine.yaml").read_text()) == ("run: theirs\n", "run: ls -l\n")


async def test_an_unsaved_draft_comes_back_and_is_kept_when_another_starts(local):
    async with dashboard(pane="compose") as screen:
        screen.burst("n", "mine", "enter", "echo kept")
        await screen.sees("echo kept")
    async with dashboard(pane="compose") as screen:
        await screen.sees("echo kept", "unsaved")
        await screen.press("1", "n")
        await screen.no_longer_sees("echo kept")
        await screen.press("ctrl+o")
        await choose(screen, "mine")
        await screen.sees("echo kept")


async def test_a_bad_file_is_mended_in_the_editor(local, monkeypatch):
    monkeypatch.delenv("VISUAL", raising=False)
    monkeypatch.setenv("EDITOR", "sed -i s/\\\\[ls/date/")
    async with compose("run: [ls\n") as screen:
        await screen.sees("close the bracket")
        await screen.press("e")
        await screen.sees("hpctui_work", "date")
    assert Path("align.yaml").read_text() == "run: [ls\n"


async def test_starting_from_an_example_a_template_and_a_script(local):
    Path("job.sbatch").write_text("#!/bin/bash\n#SBATCH -t 90\n./solve\n")
    async with dashboard(pane="compose") as screen:
        await screen.press("o")
        await choose(screen, "sweep")
        await screen.sees("descend 6 tasks")
        await screen.press("T")
        await screen.sees("Save as the template")
        screen.burst("usual", "enter")
        await screen.sees("Saved the template usual")
        await screen.press("o")
        await choose(screen, "job script")
        await screen.sees("job.sbatch")
        await screen.press("j")
        await screen.until(lambda: screen.app.focused.suggestion)
        await screen.press("tab", "enter")
        await screen.sees("1h30m", "./solve")
        await screen.press("o")
        await choose(screen, "usual")
        await screen.sees("descend 6 tasks")


async def test_starting_from_a_job_that_sbatch_submitted(slurm):
    job = await outside(slurm.sh, "printf '#!/bin/bash\\n#SBATCH -c 3\\n./solve\\n' | sbatch --parsable -H -t 7 -J own")
    try:
        async with dashboard() as screen:
            await screen.press("/", *job.strip(), "enter")
            await screen.select("own")
            await screen.press("3", "o")
            await choose(screen, "under the cursor")
            await screen.sees("--cpus-per-task=3", "--time=00:07:00", "./solve")
    finally:
        await outside(slurm.sh, f"scancel {job}")


async def test_it_submits_once_what_was_shown_and_asks_before_a_twin(local):
    async with compose("run: sleep 100\ntime: 2h\ncpus: 2\n") as screen:
        await screen.sees("hpctui_work")
        shown = screen.app.pane.session.preview
        screen.burst("ctrl+s", "ctrl+s")
        await screen.sees("Submit to test?", "1 job, 1 task", "4 core-hours")
        screen.burst("yyy", "ctrl+s")
        await screen.sees_row(shown.plan.run)
        assert local.sh("ls hpctui-runs").split() == [shown.plan.run]
        assert local.sh(f"cat {shown.plan.folder}/scripts/align.sh") == shown.files["scripts/align.sh"]

        await screen.press("3", "ctrl+s")
        await screen.sees(f"{shown.plan.run} is still live")
        await screen.press("escape", "o")
        await choose(screen, "under the cursor")
        await screen.sees("new workflow", "sleep 100")
        assert local.sh("ls hpctui-runs").split() == [shown.plan.run]


async def test_an_interrupted_submission_shows_its_run(local, monkeypatch):
    async def lost(*_):
        raise Unreachable("the link went down")

    monkeypatch.setattr(submit, "send_waiting", lost)
    async with compose("run: ls\n") as screen:
        await screen.press("ctrl+s")
        await screen.sees("Submit to test?")
        await screen.press("y")
        await screen.sees("may be partly submitted")
        await screen.sees_row("align-")


async def test_backing_out_of_a_slow_check_frees_the_pane(local, monkeypatch):
    async def never(*_):
        await asyncio.Event().wait()

    monkeypatch.setattr("hpctui.api.submitting.propose", never)
    async with compose("run: ls\n") as screen:
        await screen.press("ctrl+s")
        await screen.sees("Checking with test")
        await screen.press("y", "escape")
        await screen.no_longer_sees("Checking")
        await screen.press("t")
        await screen.sees("Where it runs")


async def test_nothing_is_submitted_when_read_only(local):
    async with compose(read_only=True) as screen:
        await screen.press("ctrl+s", "y")
        await screen.sees("Nothing can be submitted")
    assert not local.files()


async def test_names_and_values_are_shown_as_text(local):
    async with compose('jobs:\n  "[red]字":\n    run: "echo [/x] \\e]0;t"\n    colour: "[/b]"\n') as screen:
        await screen.sees("╭─ [red]字", "echo [/x] ␛]0;t", "unknown key")
        await screen.press("enter", "down", "x")
        assert "\x1b" not in screen.text
        await go_to(screen, "colour")
        await screen.press("ctrl+u", "escape", "v")
        await screen.sees("other files", "echo [/x] ␛]0;t")
        assert draft(screen) == 'jobs:\n  "[red]字":\n    run: "echo [/x] \\e]0;t"\n'


async def test_a_file_opens_without_word_of_the_draft_that_it_replaces(local):
    async with compose("run: ls\n") as screen:
        screen.burst("enter", "down", " -l")
        await screen.sees("unsaved")
    async with dashboard(pane="compose", file=Path("align.yaml")) as screen:
        await screen.sees("These are your unsaved changes to align.yaml", "ls -l")
    async with compose("run: date\n") as screen:
        await screen.sees("Your unsaved draft is kept", "hpctui_work")
        assert "These are your" not in screen.text


async def test_a_cluster_that_is_typed_replaces_one_that_was_picked(monkeypatch):
    Path("align.yaml").write_text("run: ls\n")
    async with staged(monkeypatch, clusters=("alpha", "beta"), pane="compose", file=Path("align.yaml")) as screen:
        await screen.press("t")
        await choose(screen, "PBS")
        await screen.sees("PBS · only to look at")
        screen.burst("g", "enter", "down", "beta", "escape", "j")
        await screen.sees("On beta · Slurm")


async def test_a_long_draft_is_changed_in_a_thread_and_keeps_the_last_key_before_a_quit(local, monkeypatch):
    threads = []

    def noted(*arguments):
        threads.append(threading.current_thread())
        return set_value(*arguments)

    monkeypatch.setattr("hpctui.compose.fields.set_value", noted)
    async with compose("jobs:\n" + "".join(f"  j{n}:\n    run: ./work {n}\n" for n in range(400))) as screen:
        screen.burst("enter", "down", " --fast")
        await screen.until(lambda: "./work 0 --fast\n" in draft(screen))
        assert threads and threading.main_thread() not in threads
        monkeypatch.setattr("hpctui.ui.compose.form.TYPING_PAUSE", 1000)
        await screen.type("er")
    with screen.app._context():
        screen.app.pane.session._previewed()  # a preview may end while the dashboard closes
    assert "./work 0 --faster\n" in starting.last_draft().text


async def test_messages_name_the_keys_of_the_settings(monkeypatch):
    Path("align.yaml").write_text(FLOW)
    settings = "keys: {compose.undo: Z, down: J}"
    async with staged(monkeypatch, settings=settings, pane="compose", file=Path("align.yaml")) as screen:
        await screen.press("J", "x")
        await screen.sees("Deleted simulate; Z brings it back")


async def test_a_burst_that_crosses_panes_is_typed_into_the_new_job(local):
    async with dashboard() as screen:
        screen.burst("2", "4", "1", "n", "qx", "enter", "cy", "escape", "1", "3", "a", "sd", "enter", "u")
        wanted = "jobs:\n  qx:\n    run: cy\n  sd:\n    after: [qx]\n    run: u\n"
        await screen.until(
            lambda: "compose" in screen.app.panes and screen.app.panes["compose"].session.draft.text == wanted
        )


async def test_a_job_that_the_scheduler_refuses_is_not_called_submitted(slurm):
    slurm.configure(setup=[sbatch_as("echo 'sbatch: error: not today' >&2; return 1")])
    async with compose("run: ls\ntime: 1h\nretry: 2\n") as screen:
        await screen.press("ctrl+s")
        await screen.sees("Submit to test?", "1 core-hours; retries may add to it")
        await screen.press("y")
        await screen.sees("Not all of align-", "not today")


async def test_what_the_editor_saved_stays_if_it_cannot_be_read(local, monkeypatch, tmp_path):
    monkeypatch.setenv("VISUAL", r"printf 'run: caf\351' >")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    async with compose() as screen:
        await screen.sees("hpctui_work")
        await screen.press("e")
        await screen.sees("UTF-8")
    assert [path.read_bytes() for path in tmp_path.glob("hpctui-*/align.yaml")] == [b"run: caf\xe9"]


async def test_what_the_editor_saved_is_kept_when_hpctui_ends_meanwhile(local, monkeypatch):
    monkeypatch.setenv("VISUAL", """sh -c 'echo "run: late" > "$0"; touch saved; exec sleep 100'""")
    async with compose() as screen:
        await screen.sees("hpctui_work")
        screen.burst("e")
        await screen.until(Path("saved").exists)
    await until(lambda: [each.text for each in kept_drafts().values()] == ["run: late\n"])
