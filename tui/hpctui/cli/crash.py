"""Logging unexpected errors."""

import time
import traceback

from hpctui import __version__
from hpctui.files.settings import state_folder


def log_crash(error: BaseException) -> str:
    """Save the traceback, and return what to tell the user. Local variables are left out, as they may hold secrets."""
    details = "".join(traceback.format_exception(error))
    path = state_folder() / "errors.log"
    try:
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with path.open("a", encoding="utf-8") as log:
            log.write(f"{time.strftime('%F %T')} hpctui {__version__}\n{details}\n")
    except OSError:
        return details
    return f"hpctui met an unexpected error, and your jobs go on: {error!r}\nThe details are in {path}"
