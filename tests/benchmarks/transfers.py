"""Measures uploads and fetches against tar, ssh and rsync, through a link with a round trip of 50 ms."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

FLOW = "{name: %s, run: cp -a data out, snapshot: true, upload: [%s], download: [out], hold: true}"
# A child's peak counts its parent's memory too, so it gets a small one.
_PEAK = """import os, sys
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(usage.ru_maxrss, file=sys.stderr)
sys.exit(bool(status))"""


def measure(bench, count, size):
    """hpctui's figures are what the files add to a command, and the others' are whole commands with their login."""
    relay, hpctui = bench.laptop(round_trip=0.05)
    with tempfile.TemporaryDirectory(dir=bench.folder) as name:
        folder, ssh = Path(name), f"ssh -F {relay.ssh_config} -l bob"
        _make_files(folder, count, size)
        timed_command(f"{hpctui} status", folder)  # compiles the bytecode
        rounds = [_one_round(bench, folder, hpctui, ssh) for _ in range(3)]
    return {key: median(each[key] for each in rounds) for key in rounds[0]}


def _make_files(folder, count, size):
    for number in range(count):
        (path := folder / f"data/{number // 100}/{number}").parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            file.writelines(os.urandom(min(10**6, size - at)) for at in range(0, size, 10**6))
    (folder / "flow.yaml").write_text(FLOW % ("files", "data"))
    (folder / "empty.yaml").write_text("{name: empty, run: 'true', hold: true}")


def _one_round(bench, folder, hpctui, ssh):
    def timed(command):
        return timed_command(command, folder)

    host, figures = bench.node.host, {}
    (folder / "data/code").write_text("first")
    figures["tar up"] = timed(f"tar -cf - data | {ssh} {host} 'mkdir first && tar -xf - -C first'")[0]
    figures["tar down"] = timed(f"mkdir out && {ssh} {host} tar -cf - -C first data | tar -xf - -C out")[0]
    shutil.rmtree(folder / "out")
    figures["bare submit"] = timed(f"{hpctui} submit empty.yaml")[0]
    figures["whole submit"], up, run = timed(f"{hpctui} submit flow.yaml")
    (folder / "data/code").write_text("the second")
    figures["whole again"] = timed(f"{hpctui} submit flow.yaml")[0]
    figures["rsync"] = timed(f"rsync -a -e '{ssh}' --copy-dest ../first data {host}:second")[0]
    timed(f"{hpctui} release {run} && {hpctui} wait {run}")
    figures["bare fetch"] = timed(f"{hpctui} status {run}")[0]
    figures["whole fetch"], down, _ = timed(f"{hpctui} fetch {run}")
    timed("diff -rx code data out")
    shutil.rmtree(folder / "out")
    bench.sh("scancel --me; rm -rf first second files-????", "bob")
    return figures | {
        "upload": figures["whole submit"] - figures["bare submit"],
        "again": figures["whole again"] - figures["bare submit"],
        "fetch": figures["whole fetch"] - figures["bare fetch"],
        "memory": max(up, down),
    }


def timed_command(command, folder):
    """The seconds, the peak memory in MB, and the output."""
    os.sync()
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        began = time.monotonic()
        process = subprocess.run(
            [sys.executable, "-Sc", _PEAK, "bash", "-o", "pipefail", "-c", command], cwd=folder, stdout=out, stderr=err
        )
        seconds = time.monotonic() - began
        out.seek(0)
        err.seek(0)
        assert not process.returncode, f"{command}\n{err.read()}"
        return seconds, int(err.readlines()[-1]) / 1024, out.readline().strip()
