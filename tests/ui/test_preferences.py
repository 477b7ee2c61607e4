import pytest

from hpctui.model.errors import BadInput
from hpctui.model.settings import Settings
from hpctui.ui.keymap import key_of
from tests.support.staged import job, publish, staged

JOBS = [job("1", "cherry", "running"), job("2", "apple", "failed", exit_code=3)]


async def test_columns_keys_and_theme_come_from_the_settings(monkeypatch):
    settings = "columns: [name, state, exit_code]\nkeys: {cancel: K, queue.filter: F}\ntheme: nord"
    async with staged(monkeypatch, settings=settings) as screen:
        publish(screen, outside=JOBS)
        await screen.sees("EXIT", "K cancel", "F filter")
        assert "PROGRESS" not in screen.text
        assert screen.app.theme == "nord"
        await screen.press("c", "K")
        await screen.sees("Cancel 1 job?")
        await screen.press("escape")
        await screen.no_longer_sees("Cancel 1 job?")


@pytest.mark.parametrize("theme", ["ansi-dark", "ansi-light"])
async def test_with_16_colours_a_border_has_the_colour_of_the_terminals_text(monkeypatch, theme):
    async with staged(monkeypatch, settings=f"theme: {theme}") as screen:
        publish(screen, outside=JOBS)
        await screen.sees_row("cherry")
        assert screen.app.screen.get_style_at(0, 3).color.is_default


@pytest.mark.parametrize(
    ("settings", "nearest"), [("columns: nam", "name"), ("keys: {cancle: k}", "cancel"), ("theme: nrod", "nord")]
)
async def test_a_mistyped_name_gets_the_nearest_right_one(monkeypatch, settings, nearest):
    with pytest.raises(BadInput, match=f'did you mean "{nearest}"'):
        async with staged(monkeypatch, settings=settings):
            pass


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("rerun: j", 'j is the key of "down"'),
        ("queue.filter: c", 'c is the key of "cancel"'),
        ("cancel: /", "/ is the key of"),
        ("quit: d", 'd is the key of "compose.duplicate"'),
        ("hold: K, cancel: K", 'K is the key of "cancel"'),
        ("cancel: ctrl-k", '"ctrl-k" is no key'),
        ("cancel: Ctrl+k", "is no key"),
        ("cancel: 'K,'", '"" is no key'),
    ],
)
async def test_a_key_that_could_not_work_is_refused(monkeypatch, keys, message):
    with pytest.raises(BadInput, match=message):
        async with staged(monkeypatch, settings=f"keys: {{{keys}}}"):
            pass


async def test_keys_can_be_swapped_or_shared_between_panes_and_hints_name_them(monkeypatch):
    keys = "rerun: 'c,f5', cancel: r, hold: d, new: +, queue.history: ctrl+k, queue.filter: 'slash,F', fetch: comma"
    async with staged(monkeypatch, settings=f"keys: {{{keys}}}") as screen:
        publish(screen)
        await screen.sees("No jobs. + composes one, and ctrl+k loads")
        publish(screen, outside=JOBS[1:])
        await screen.sees("c reruns it")


async def test_a_users_key_beats_a_newer_default_which_stays_in_the_palette(monkeypatch):
    async with staged(monkeypatch, settings="keys: {cancel: R, hold: T}") as screen:
        publish(screen, outside=JOBS)
        await screen.sees_row("cherry")
        await screen.press("R")
        await screen.sees("Cancel 1 job?")
        await screen.press("escape", "ctrl+p")
        await screen.type("earlier try")
        await screen.sees("An earlier try")
        await screen.press("enter")
        await screen.sees("has had no other try")


def test_a_hint_never_names_a_key_that_an_action_has_given_up():
    assert key_of("shell", Settings()) == "S"
    assert key_of("shell", Settings(keys={"cancel": "S"})) == "ctrl+p"
