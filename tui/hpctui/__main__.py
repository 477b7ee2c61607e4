"""Where `hpctui` and `python -m hpctui` begin."""

import os
import sys


def main() -> None:
    """Run the command. The plain dashboard asks for its jobs first, and loads while the scheduler answers."""
    import hpctui.cli  # noqa: F401 - it sets Python up for quick imports

    if len(sys.argv) == 1 and os.isatty(0) and "_HPCTUI_COMPLETE" not in os.environ:  # a shell's Tab sets that
        from hpctui.api.head_start import ask_for_the_queue

        ask_for_the_queue()
    from hpctui.cli.main import main as command

    command(prog_name="hpctui")


if __name__ == "__main__":
    main()
