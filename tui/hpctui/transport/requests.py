"""What is sent to a login shell: the text that frames.sh reads. frames.py picks the replies out."""

import base64
import os
from importlib.resources import files
from pathlib import Path

from hpctui.model.errors import Unreachable
from hpctui.model.shell import Command, quote

# Traps are local to a function, and these would otherwise be back when it returns.
_RESET = "trap - DEBUG ERR RETURN; _hpctui_reset"


def new_token() -> str:
    """Return a marker for one request's reply, which nothing else can print."""
    return os.urandom(16).hex()


def opening() -> bytes:
    """Return what a shell is sent first. It has no reply."""
    # On a line of its own, as aliases are expanded when a line is read.
    undo = b"\\set +euvx; \\shopt -u expand_aliases; \\trap - DEBUG ERR\n"
    return undo + files(__package__).joinpath("frames.sh").read_bytes()


def source(token: str, line: str) -> bytes:
    """Return the request to run a line in the shell itself.

    It runs outside any function, because inside one a `declare` in a sourced file would be local.
    """
    return _line(
        f"{_RESET}; _hpctui_begin {token}; _hpctui_code=0; "
        f"eval {quote(line)} </dev/null >&8 2>&9 8>&- 9>&- || _hpctui_code=$?; "
        f"{_RESET}; _hpctui_end {token} $_hpctui_code"
    )


def run(token: str, command: Command) -> bytes:
    """Return the request to run a command in a subshell."""
    data = b"#" + base64.b64encode(command.stdin) + b"\n" if command.stdin else b""
    return _line(f"_hpctui_run {token} {quote(command.script)} {len(data)}") + data


def pipe(token: str, command: Command) -> bytes:
    """Return the request to run a command whose input is all that follows."""
    return _line(f"_hpctui_pipe {token} {quote(command.script)}") + command.stdin


def stop(token: str) -> bytes:
    """Return the request to stop the running command. Its reply is empty."""
    return _line(f"_hpctui_stop; _hpctui_begin {token}; _hpctui_end {token} 0")


def restore_folder_and_path() -> str:
    """Return a line that gives a shell on this machine our folder and PATH, which a login profile may change.

    The PATH may be that of an activated environment.
    """
    try:
        folder = Path.cwd()
    except OSError as error:
        raise Unreachable(f"can't use the current folder: {error.strerror}") from error
    return f'export PATH={quote(os.environ.get("PATH") or os.defpath)}:"$PATH"; builtin cd -- {quote(str(folder))}'


def _line(text: str) -> bytes:
    return text.encode(errors="surrogateescape") + b"\n"
