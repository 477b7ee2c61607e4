"""The dashboard against stand-ins for LSF's commands. Replies are recorded, except for the rows of our own jobs."""

from tests.schedulers.lsf.invented import bjobs
from tests.support.dashboard import dashboard, outside
from tests.support.replay import recorded, reply


def lava(case):
    return recorded(f"openlava/{case}")


async def test_openlavas_jobs_are_shown_peeked_at_and_cancelled(lsf):
    others = [lava(case) for case in ("bjobs-l-held", "bjobs-l-exit3", "final-runlimit-bjobs")]
    lsf.as_openlava(lava("bjobs-UF"), *others)
    lsf.answer("bpeek 104", lava("bpeek"))
    lsf.answer("bkill 104$", lava("bkill-running"))
    lsf.answer("bhist -l 104$", lsf.own(lava("final-bkill-running-bhist")))
    async with dashboard() as screen:
        await screen.sees_row("held", "105", state="held")
        await screen.sees_row("exit3", "exit code 3", state="failed")
        await screen.sees_row("wall", "time limit", state="failed")
        await screen.select("running")
        await screen.sees("begun")
        await screen.press("c")
        await screen.sees("Cancel 1 job?")
        await screen.press("y")
        await screen.until(lambda: lsf.calls("bkill"))
        lsf.as_openlava(lava("final-bkill-running-bjobs"), *others)
        await screen.sees_row("running", state="cancelled")


async def test_ibms_jobs_are_shown(lsf, samples):
    chatter, answer = (samples / "lsf" / name for name in ("cannot_connect_chatter.txt", "bjobs_json_33_fields.json"))
    lsf.answer("bjobs", reply(chatter.read_text() + answer.read_text()))
    async with dashboard() as screen:
        await screen.sees_row("ls -l", "22005", state="done")


async def test_a_job_of_ours_outlives_an_empty_answer_and_a_lost_host(lsf):
    run = await outside(lsf.submit, "run: echo it worked")
    lsf.answer("bjobs", bjobs(lsf.row(501, "RUN")))
    async with dashboard() as screen:
        await screen.sees_row(run, state="running")
        lsf.answer("bjobs", reply())
        await screen.sees("printed nothing")
        assert "running" in screen.row(run)
        lsf.answer("bjobs", bjobs(lsf.row(501, "UNKWN")))
        await screen.sees("host unreachable")
        await outside(lsf.execute, 501)
        lsf.answer("bjobs", bjobs(lsf.row(501, "DONE")))
        await screen.sees_row(run, state="done")
