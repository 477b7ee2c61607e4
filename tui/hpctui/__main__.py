"""Runs the commands as `python -m hpctui`."""

from hpctui.cli.main import main

main(prog_name="hpctui")
