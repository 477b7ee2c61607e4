"""Commands that open the dashboard."""

from hpctui.cli.options import Options


def open_dashboard(options: Options, *, read_only: bool = False) -> int:
    return 0


COMMANDS = ()
