"""The log view on real files, written by jobs of the local scheduler."""

from pathlib import Path

import pytest

from tests.support.dashboard import dashboard, outside


@pytest.fixture
def log(local):
    """The stdout of a job that runs until the test ends."""
    run = local.submit("{name: talker, run: 'echo err line >&2; sleep 600'}")
    local.reaches(run, {"talker": "running"})
    return Path(local.jobs(run)["talker"]["stdout"])


def append(log, data):
    with log.open("ab") as file:
        file.write(data)


async def test_it_follows_through_truncation_and_a_missing_file(log):
    log.unlink()
    async with dashboard() as screen:
        await screen.sees("Waiting for ")
        append(log, b"epoch 1  10%\repoch 1  50%")
        await screen.sees("epoch 1  50%", "stdout · following")
        append(log, b"\repoch 1 100%\n[/x] \xff \x1b[2Jnext\n")
        await screen.sees("epoch 1 100%", "[/x] � next")
        assert "50%" not in screen.text
        log.write_bytes(b"anew\n")
        await screen.sees("anew")
        assert "epoch" not in screen.text
        await screen.press("e")
        await screen.sees("err line", "stderr")


async def test_it_pages_back_searches_and_wraps(log):
    log.write_text("".join(f"line {n:06} {'needle' * (n == 1234)}\n" for n in range(50_000)) + "w" * 100 + "END\n")
    async with dashboard((80, 24)) as screen:
        await screen.sees("line 049999", "END")
        await screen.press("l", "w")
        await screen.no_longer_sees("END")
        await screen.press("w", "pageup")
        await screen.sees("line 049970", "scrolled")
        append(log, b"fresh\n")
        await screen.type("/NEEDLE\n")
        await screen.sees("line 001234 needle")
        await screen.press("g")
        await screen.sees("line 000000")
        await screen.press("G")
        await screen.sees("fresh", "following")
        await screen.press("e")
        await screen.sees("err line")
        await screen.press("e")
        await screen.sees("fresh")
        pager = screen.app.inspector.pager
        first_read = pager.text.start
        pager.action_scroll_rows(-len(pager.text))
        await screen.until(lambda: pager.text.start < first_read)
        await screen.press(*["up"] * 5)  # across the seam between the two reads
        numbers = [int(line.split()[2]) for line in screen.text.splitlines() if line.startswith("│ line")]
        assert numbers == list(range(numbers[0], numbers[0] + 20))
        await screen.press("escape")
        await screen.sees_row("talker", state="running")


@pytest.mark.parametrize("size", [20 << 30, 50 << 20])
async def test_a_huge_log_opens_at_its_end_with_little_moved(log, size):
    with log.open("wb") as file:
        file.seek(size)
        file.write(b"boom")
    async with dashboard() as screen:
        link, moved = screen.app.client.session("test").link, []
        run = link.run

        async def counted(command, **options):
            reply = await run(command, **options)
            moved.append(len(reply.stdout))
            return reply

        link.run = counted
        await screen.press("e", "e")
        await screen.sees("boom")
        await outside(append, log, b" again")
        await screen.sees("boom again")
        assert 0 < sum(moved) < 1 << 20


async def test_a_search_from_the_start_reads_on(log):
    log.write_text("".join(f"line {n:06} {'needle' * (n in (3, 45_000))}\n" for n in range(50_000)))
    async with dashboard((80, 24)) as screen:
        await screen.sees("line 049999")
        await screen.press("l", "g")
        await screen.sees("line 000000")
        await screen.type("/needle\n")
        await screen.until(lambda: screen.app.inspector.pager._match is not None)
        await screen.press("N")
        await screen.sees("line 045000 needle")
