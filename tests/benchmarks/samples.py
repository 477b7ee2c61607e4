"""Measures sample sheets, reuse and packs on `local`, against Snakemake and xargs."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.transfers import timed_command

SNAKEMAKE = "snakemake==9.*"
FLOW = """
defaults: {table: samples.csv, pack: {tasks: 100000, at_once: 2}}
jobs:
  a: {run: ': >a/$sample', reads: [in/$sample], creates: [a/$sample]}
  b: {run: ': >b/$sample', after_each: a, reads: [a/$sample], creates: [b/$sample]}
  c: {run: ': >c/$sample', after_each: b, reads: [b/$sample], creates: [c/$sample]}
"""
SNAKEFILE = """
rule all:
    input: expand("c/{sample}", sample=open("samples.csv").read().split()[1:])
""" + "".join(
    f'rule {step}:\n    input: "{before}/{{sample}}"\n    output: "{step}/{{sample}}"\n    shell: ": >{{output}}"\n'
    for before, step in (("in", "a"), ("a", "b"), ("b", "c"))
)
# Running 300,000 tasks would take an hour, so their files and records are written as the tasks would write them.
_AS_IF_RUN = """
import os
from pathlib import Path
from hpctui.files.workflow import read_workflow
from hpctui.model.run import PlannedRun
from hpctui.planning.attempts import Destination
from hpctui.planning.plans import first_plan
from hpctui.schedulers.registry import NATIVE_OPTIONS, SCHEDULERS
from hpctui.schedulers.task_lines import data_files
import re

def stamp(path):
    state = os.stat(path)
    return "{}:{}.{:09}:{}.{:09} {}\\n".format(
        state.st_size, *divmod(state.st_mtime_ns, 10**9), *divmod(state.st_ctime_ns, 10**9), path
    )

workflow = read_workflow(Path("flow.yaml").read_text(), Path("flow.yaml"), NATIVE_OPTIONS).workflow
run = PlannedRun("", (first_plan(workflow, Destination(SCHEDULERS["local"]()), "old-2345", 0),))
os.makedirs(records := f"hpctui-runs/.results-{os.getuid()}")
for text in data_files(run).values():
    for read, made, name, key in re.findall(r"reads=\\((\\S+)\\) \\S+=\\((\\S+)\\) .*name=(\\w+) \\w+='(.*)'", text):
        os.makedirs(made[0], exist_ok=True)
        open(made, "w").close()
        Path(records, name).write_text(f"{key}\\n{stamp(read)}\\n{stamp(made)}done\\n")
"""


def _hpctui(bench, folder):
    places = f"XDG_CONFIG_HOME={folder} XDG_STATE_HOME={folder} PYTHONPYCACHEPREFIX={bench.folder}/pyc"
    return f"env -u PYTHONDONTWRITEBYTECODE {places} {sys.executable} -m hpctui -c local"


def up_to_date(bench, rows, with_snakemake):
    """The whole `submit --dry-run` of three steps that are all up to date."""
    with tempfile.TemporaryDirectory(dir=bench.folder) as name:
        folder = Path(name)
        (folder / "in").mkdir()
        for row in range(rows):
            (folder / f"in/S{row}").touch()
        (folder / "samples.csv").write_text("sample\n" + "".join(f"S{row}\n" for row in range(rows)))
        (folder / "flow.yaml").write_text(FLOW)
        subprocess.run([sys.executable, "-c", _AS_IF_RUN], cwd=folder, check=True)
        timed_command(f"{_hpctui(bench, folder)} status", folder)  # compiles the bytecode
        seconds, memory, said = timed_command(
            f"{_hpctui(bench, folder)} submit flow.yaml --dry-run | grep -c reuse", folder
        )
        assert said == "3"
        figures = {"seconds": seconds, "memory": memory}
        if with_snakemake:
            (folder / "Snakefile").write_text(SNAKEFILE)
            snakemake = _snakemake(bench)
            timed_command(f"{snakemake} --version", folder)
            figures["snakemake"], _, said = timed_command(
                f"{snakemake} -n -c1 2>&1 | grep 'Nothing to be done'", folder
            )
    return figures


def _snakemake(bench):
    environment = bench.folder / "snakemake"
    subprocess.run([sys.executable, "-m", "venv", environment], check=True)
    subprocess.run([environment / "bin/pip", "install", "--quiet", SNAKEMAKE], check=True)
    return f"XDG_CACHE_HOME={environment} {environment}/bin/snakemake"


def packs(bench, tasks=10_000):
    """From the start of the first task to the end of the last, with a lane for each core."""
    lanes = os.cpu_count()
    with tempfile.TemporaryDirectory(dir=bench.folder) as name:
        folder = Path(name)
        pack = f"{{tasks: {tasks}, at_once: {lanes}}}"
        (folder / "flow.yaml").write_text(f"{{command: [/bin/true], array: 1-{tasks}, pack: {pack}}}")
        run = timed_command(f"{_hpctui(bench, folder)} submit flow.yaml", folder)[2]
        last = f"hpctui-runs/{run}/try1/tasks/flow/{tasks}.exit.*"
        timed_command(f"until compgen -G '{last}'; do sleep 2; done; {_hpctui(bench, folder)} wait {run}", folder)
        records = [path.stat() for path in folder.glob("hpctui-runs/*/try1/tasks/flow/*.exit.0.*")]
        assert len(records) == tasks
        seconds = max(each.st_ctime for each in records) - min(each.st_mtime for each in records)
        return {"hpctui": seconds, "xargs": timed_command(f"seq {tasks} | xargs -n1 -P{lanes} /bin/true", folder)[0]}
