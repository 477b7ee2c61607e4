"""A login's questions, asked on the terminal."""

import getpass
import sys

import click

from hpctui.model.prompts import Question


class TerminalPrompter:
    """Asks a login's questions on the terminal.

    It blocks the event loop on purpose: one question is asked at a time, and ctrl+c ends it at once.
    """

    async def ask(self, question: Question) -> str | None:
        """Return the user's answer, or None if they give up."""
        prompt = f"({question.host}) {question.text}"
        try:
            if question.secret:
                return getpass.getpass(f"{prompt} ")
            return str(click.prompt(prompt, prompt_suffix=" ", default="", show_default=False, err=True))
        except (EOFError, click.Abort):
            return None

    async def confirm(self, question: Question) -> bool:
        """Return whether the user answers yes."""
        try:
            return click.confirm(question.text, err=True)
        except click.Abort:
            return False


def interactive() -> bool:
    """Whether stdin is a terminal."""
    return sys.stdin is not None and sys.stdin.isatty()


def terminal_prompter() -> TerminalPrompter | None:
    """Return a prompter, or None if there is no terminal to ask on."""
    return TerminalPrompter() if interactive() else None
