from hpctui.cli.main import main

main(prog_name="hpctui")
