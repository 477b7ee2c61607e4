"""The question about conflicting files, on the terminal."""

import click

from hpctui.cli.output import say
from hpctui.cli.signals import open_prompt
from hpctui.cli.terminal import interactive
from hpctui.model.conflicts import ConflictQuestion, OnConflict, Resolution, answer_given


def on_conflict(*, replace: bool, keep: bool = False) -> OnConflict:
    """Return what --replace or --keep says or else, if there is a terminal, a way to ask on it."""
    return answer_given(replace=replace, keep=keep) or (_ask if interactive() else None)


async def _ask(question: ConflictQuestion) -> Resolution | None:
    answers = dict([*question.choices.items(), ("stop", "changes nothing")])
    say("\n".join([*question.lines(), *(f"{answer:<8} {does}" for answer, does in answers.items())]))
    with open_prompt():
        while True:
            typed = click.prompt(f"Which? [{'/'.join(answers)}]", default="stop", show_default=False, err=True)
            if meant := [answer for answer in answers if answer.startswith(typed.strip().lower() or "stop")]:
                return next((choice for choice in question.choices if choice in meant), None)
