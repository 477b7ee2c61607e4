"""`shell` and `forward`, on the real schedulers and over both transports."""

import hashlib
import json
import os
import socket
import subprocess
import sys
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

import hpctui as api
from tests.support.cluster import hpctui
from tests.support.stories import UNTIL_GO, running
from tests.support.terminal import in_terminal
from tests.support.waiting import eventually

WAYS = [("local", None), ("slurm", "asyncssh"), ("slurm", "openssh"), ("htcondor", "asyncssh")]
JOB_VARIABLE = {"local": "LOCAL_JOB_ID", "slurm": "SLURM_JOB_ID", "htcondor": "_CONDOR_JOB_AD"}
SERVER = """head -c 5000000 /dev/urandom > big; sha256sum < big > sum
python3 -u -c '
import hashlib, http.server as web
class Handler(web.SimpleHTTPRequestHandler):
    def do_POST(self):
        digest = hashlib.sha256(self.rfile.read(int(self.headers["Content-Length"]))).hexdigest()
        self.send_response(200), self.end_headers(), self.wfile.write(digest.encode())
server = web.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(f"open http://localhost:{server.server_port}/sum?token=abc")
server.serve_forever()'"""


@pytest.fixture(params=WAYS, ids=lambda way: "-".join(filter(None, way)))
def cluster(request, use_cluster):
    return use_cluster(request.param[0], transport=request.param[1])


def command(*arguments, **options):
    return subprocess.run([sys.executable, "-m", "hpctui", *arguments], capture_output=True, timeout=120, **options)


def test_a_command_runs_in_the_jobs_folder_with_its_words_its_input_and_its_exit_code(cluster):
    run = running(cluster, json.dumps({"run": UNTIL_GO, "array": "1-2", "cwd": "in $HPCTUI_INDEX"}))
    eventually(lambda: cluster.sh("ls").count("in ") == 2)
    script = f'pwd; echo "$1" ${{{JOB_VARIABLE[cluster.scheduler]}:+inside}}; cat; echo oh >&2; exit 7'
    done = command("shell", f"{run}/flow[2]", "--", "sh", "-c", script, "sh", "a 'b' $c", input=b"\0\xff1")
    assert done.stdout == f"{cluster.workdir}/in 2\na 'b' $c inside\n".encode() + b"\0\xff1"
    assert done.returncode == 7
    assert b"oh" in done.stderr.splitlines()
    assert "several of these tasks are running" in hpctui("shell", run, code=2).stderr
    assert set(cluster.states(run).values()) == {"running"}


def test_a_shell_is_a_real_terminal_with_resizing_and_ctrl_c(cluster):
    run = running(cluster, f"run: '{UNTIL_GO}'")
    with in_terminal("shell", run) as terminal:
        terminal.answers(f"echo ${{{JOB_VARIABLE[cluster.scheduler]}:+in}}side $(stty size)\n", "inside 24 80")
        terminal.resize(100, 30)
        terminal.answers("stty size\n", "30 100")
        terminal.type("sh -c 'echo sl''eeping; exec sleep 600'\n")
        terminal.sees("sleeping")
        terminal.answers("\x03echo wo''ken\n", "woken")
        terminal.type("exit 5\n")
        assert terminal.exit_code() == 5
        assert terminal.is_restored
    assert cluster.states(run) == {"flow": "running"}


def test_the_dashboard_comes_back_as_it_was_after_a_shell(cluster):
    run = running(cluster, f'run: echo log of $(basename "$PWD"); {UNTIL_GO}')
    own_log = f"log of {cluster.workdir.rpartition('/')[2]}"
    with in_terminal() as terminal:
        terminal.sees("running")
        terminal.type(f"/{run}\r")  # the queue has other tests' jobs too
        terminal.sees(own_log)
        terminal.type("S")
        terminal.sees("brings the dashboard back")
        terminal.answers("echo in''side\n", "inside")
        terminal.type("exit\n")
        terminal.sees(own_log)
        terminal.type("q")
        assert terminal.exit_code() == 0
        assert terminal.is_restored


def test_only_a_running_job_can_be_reached(local):
    run = local.submit("{run: 'true', hold: true}")
    for words in (["shell", run], ["forward", run, "8888"]):
        assert "is held, and only a running job can be reached" in hpctui(*words, code=1).stderr


@contextmanager
def forwarded(cluster, *launcher):
    """Yields the run, the `hpctui forward` process and its URL."""
    run = running(cluster, json.dumps({"run": SERVER, "memory": "300M"}))
    port = eventually(lambda: hpctui("logs", run, code=None).stdout).split(":")[2].partition("/")[0]
    words = [*launcher, sys.executable, "-m", "hpctui", "forward", run, port]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield run, process, process.stdout.readline().strip()
        finally:
            process.terminate()


def get(url, data=None):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, data, timeout=90) as reply:
        return reply.read()


def test_a_forward_reaches_the_nodes_loopback_with_many_connections_and_ends_with_the_job(cluster):
    with forwarded(cluster) as (run, process, url):
        assert url.startswith("http://127.0.0.1:")
        assert url.endswith("/sum?token=abc")
        digest, base = get(url).split()[0].decode(), url.removesuffix("sum?token=abc")
        with ThreadPoolExecutor(12) as pool:
            big, *small = pool.map(get, [f"{base}big", *[url] * 30])
        assert (hashlib.sha256(big).hexdigest(), set(small)) == (digest, {get(url)})
        assert get(base, big).decode() == digest
        port = int(base.split(":")[2].strip("/"))
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.2", port))
        if cluster.scheduler == "slurm":
            assert len(cluster.sh(f"squeue -hs -j {cluster.jobs(run)['flow']['id']} -o %j | grep hpctui").split()) == 1
        hpctui("cancel", run)
        assert process.wait(60) == 0


def test_a_forward_under_nohup_ends_with_the_job(local):
    with forwarded(local, "nohup") as (run, process, _):
        hpctui("cancel", run)
        assert process.wait(60) == 0


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can connect as another user")
def test_a_forward_lets_no_other_user_in(local):
    with forwarded(local) as (run, _, url):
        port = url.split(":")[2].partition("/")[0]
        ask = f"exec 3<>/dev/tcp/127.0.0.1/{port} && printf 'GET /sum?%s HTTP/1.0\\r\\n\\r\\n' $0 >&3"
        as_bob = {"user": 1001, "group": 1001, "cwd": "/", "capture_output": True}
        assert subprocess.run(["bash", "-c", f"{ask}; cat <&3", "bob"], **as_bob).stdout == b""
        for _ in range(10):  # a socket that is closed at once no longer shows whose it was
            subprocess.run(["bash", "-c", ask, "bob"], **as_bob)
        assert b"200 OK" in subprocess.run(["bash", "-c", f"{ask}; cat <&3", "own"], capture_output=True).stdout
        assert "bob" not in hpctui("logs", run, "--stderr").stdout


def test_python_has_all_three(local):
    run = running(local, json.dumps({"run": SERVER}))
    port = int(eventually(lambda: hpctui("logs", run, code=None).stdout).split(":")[2].partition("/")[0])
    with api.connect() as connected:
        job = connected.run(run).jobs()[0]
        digest = job.shell("cat", "sum").stdout
        assert job.shell(input="exit 3").returncode == 3
        url = job.forward(port)
        assert get(url).decode() == digest
        assert job.usage()[0]["name"] == "flow"
        with pytest.raises(api.Refused, match="cannot be used"):
            job.forward(port, local=port)
    with pytest.raises(OSError, match="refused"):
        get(url)
