"""Questions on the terminal: those of a login, and those before an action."""

import getpass
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

import click

from hpctui.cli.output import say
from hpctui.cli.signals import open_prompt
from hpctui.model.errors import Refused
from hpctui.model.prompts import Notice, Question


class TerminalPrompter:
    """Asks a login's questions on the terminal.

    It blocks the event loop on purpose: one question is asked at a time, and ctrl+c ends it at once.
    """

    async def ask(self, question: Question) -> str | None:
        """Return the user's answer, or None if they give up."""
        prompt = f"({question.host}) {question.text}"
        try:
            with open_prompt():
                if question.secret:
                    return getpass.getpass(f"{prompt} ")
                return str(click.prompt(prompt, prompt_suffix=" ", default="", show_default=False, err=True))
        except (EOFError, KeyboardInterrupt, click.Abort):
            click.echo(err=True)
            return None

    async def confirm(self, question: Question) -> bool:
        """Return whether the user answers yes."""
        try:
            return confirm(question.text)
        except click.Abort:
            return False

    def show(self, notice: Notice) -> AbstractContextManager[object]:
        """Print a notice on stderr."""
        click.echo(str(notice), err=True)
        return nullcontext()


def confirm(question: str, *, default: bool = False) -> bool:
    """Return whether the user answers yes. A signal or the end of the input raises click.Abort."""
    with open_prompt():
        return click.confirm(question, default, err=True)


def require_agreement(lines: Sequence[str], question: str, *, yes: bool) -> None:
    """Show some lines, if there are any, and raise unless the user agrees to go on, here or with --yes."""
    for line in lines:
        say(line)
    if lines and not yes:
        if not interactive():
            raise Refused("nothing was submitted: there is no terminal to ask on; add --yes to go on")
        if not confirm(question):
            raise Refused("nothing was submitted")


def interactive() -> bool:
    """Whether stdin is a terminal."""
    return sys.stdin is not None and sys.stdin.isatty()


def terminal_prompter() -> TerminalPrompter | None:
    """Return a prompter, or None if there is no terminal to ask on."""
    return TerminalPrompter() if interactive() else None
