"""Against OpenSSH's own server, on a testbed node that these tests reconfigure."""

import asyncio
import subprocess
from pathlib import Path

import pytest

from hpctui.model.errors import Inconclusive, LoginFailed
from hpctui.model.settings import ClusterSettings
from hpctui.model.shell import Command, Reply
from tests.support.sshd import Answers
from tests.support.waiting import until

# One worker then starts one node for them all.
pytestmark = pytest.mark.xdist_group("real_sshd")

SSHD = """
TrustedUserCAKeys /etc/ssh/authority.pub
Match User bob
    MaxSessions 1
Match all
"""


def run(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    run("ssh-keygen", "-t", "ed25519", "-N", "", "-f", key := tmp_path_factory.mktemp("authority") / "key")
    return key


@pytest.fixture(scope="module")
def node(own_testbed, authority):
    own_testbed.root(f"""
        echo '{Path(f"{authority}.pub").read_text()}' >/etc/ssh/authority.pub
        echo '{SSHD}' >>/etc/ssh/sshd_config
        kill $(cat /run/sshd.pid)
        while [ -e /run/sshd.pid ]; do sleep 0.05; done
        /usr/sbin/sshd -E /var/log/sshd.log -o PerSourcePenalties=no
        until [ -e /run/sshd.pid ]; do sleep 0.05; done
    """)
    return own_testbed


@pytest.fixture
def cluster(node, transport, tmp_path):
    """The node, with ssh_config lines that win over its own; with `keyless`, without the key that it came with."""

    def configure(*lines, keyless=False):
        own = [line for line in node.ssh_config.read_text().splitlines() if not (keyless and "Identit" in line)]
        (tmp_path / "config").write_text("\n".join([*lines, *own, "IdentityAgent none"]))
        return ClusterSettings(host=node.host, ssh_config=str(tmp_path / "config"), transport=transport)

    return configure


@pytest.fixture
async def agent(sockets):
    with subprocess.Popen(["ssh-agent", "-D", "-a", sockets / "agent"], stdout=subprocess.DEVNULL) as process:
        await until((sockets / "agent").exists)
        yield sockets / "agent"
        process.terminate()


def logins(node):
    return node.root("cat /var/log/sshd.log").count("Accepted publickey")


async def user_of(link):
    return (await link.run(Command("id -un"))).text.strip()


@pytest.mark.parametrize("login_shell", ["tcsh", "zsh", "bash"])
async def test_a_noisy_account_with_one_session(node, cluster, link_to, login_shell):
    node.root(f"""
        usermod --shell /bin/{login_shell} bob
        cd ~bob; mkdir -p site; ln -sf /usr/bin/sinfo site/site-sinfo
        for file in .tcshrc .zshenv .bashrc; do echo 'printf "quota 12 of 345"' >$file; done
        echo 'printf "Submitted batch job 7"; printf "motd" >&2; PATH=~/site:$PATH' >.bash_profile
    """)
    before = logins(node)
    link = link_to(cluster("User bob"))
    text = "wow! a\\\\b\n'c'\n"
    polls = [link.run(Command("site-sinfo -h -p debug -o %R")) for _ in range(10)]
    views = [link.run(Command(f"cat; cat <<'END'\n{text}END", stdin=b"\0\xff"), slow=True) for _ in range(3)]
    replies = await asyncio.gather(*polls, *views)
    assert replies == [Reply(0, b"debug\n")] * 10 + [Reply(0, b"\0\xff" + text.encode())] * 3
    with pytest.raises(Inconclusive):
        await link.run(Command("sleep 600", timeout=0.2), slow=True)
    assert await user_of(link) == "bob"
    assert logins(node) == before + 1
    await link.close()
    await until(lambda: not node.root("ps -u bob -o stat=,cmd= | grep -v ^Z", check=False))


async def test_a_cut_link_ends_the_command_but_not_what_it_detached(node, cluster, link_to, transport):
    link = link_to(cluster())
    folder = (await link.run(Command("mktemp -d"))).text.strip()
    detached = "set -m; (trap '' HUP; until [ -e go ]; do sleep 0.05; done; touch went) </dev/null >/dev/null 2>&1 &"
    script = f"cd {folder}; {detached} set +m; sleep 654 & kill -KILL $PPID; wait"
    with pytest.raises(Inconclusive, match="lost the connection"):
        await link.run(Command(script))
    await until(lambda: not node.root("pgrep -fx 'sleep 654'", check=False))
    assert await link.run(Command(f"cd {folder}; touch go; until [ -e went ]; do sleep 0.05; done")) == Reply(0)


async def test_a_chain_of_jump_hosts(node, cluster, link_to):
    """The node is its own jump host: from inside, it is at port 22."""
    lines = node.ssh_config.read_text().splitlines()[1:]
    inside = ["Port 22", "StrictHostKeyChecking accept-new"]
    link = link_to(
        cluster(
            "Host outer",
            *lines,
            "Host inner",
            *inside,
            *lines,
            "Host *",
            *inside,
            "Host " + node.host,
            "ProxyJump outer,bob@inner",
        )
    )
    before = logins(node)
    assert (await link.run(Command("echo ${SSH_CONNECTION##* }"), slow=True)).text == "22\n"
    assert logins(node) == before + 3


@pytest.mark.parametrize("kind", ["ed25519", "rsa"])
@pytest.mark.parametrize(
    "kept", ["beside the key", "elsewhere", "in the agent", "elsewhere, with the key in the agent"]
)
async def test_a_certificate(cluster, link_to, authority, agent, tmp_path, kind, kept):
    key, certificate = tmp_path / "key", tmp_path / "key-cert.pub"
    run("ssh-keygen", "-t", kind, *(["-b2048"] if kind == "rsa" else []), "-N", "", "-f", key)
    run("ssh-keygen", "-s", authority, "-I", "test", "-n", "alice", key)
    lines = [f"IdentityFile {key}", f"IdentityAgent {agent}"]
    if "elsewhere" in kept:
        lines.append(f"CertificateFile {certificate.rename(tmp_path / 'signed')}")
    if "agent" in kept:
        run("env", f"SSH_AUTH_SOCK={agent}", "ssh-add", key)
        key.unlink()
        certificate.unlink(missing_ok=True)
    assert await user_of(link_to(cluster(*lines, keyless=True))) == "alice"


async def test_the_agent(node, cluster, link_to, agent, tmp_path, monkeypatch):
    monkeypatch.setenv("SSH_AUTH_SOCK", str(agent))
    for number in range(7):
        run("ssh-keygen", "-t", "ed25519", "-N", "", "-f", tmp_path / f"other{number}")
        run("ssh-add", tmp_path / f"other{number}")
    run("ssh-add", key := node.ssh_config.with_name("id"))
    with pytest.raises(LoginFailed, match="Too many authentication failures"):
        await user_of(link_to(cluster("IdentityAgent SSH_AUTH_SOCK", "IdentityFile none", keyless=True)))
    with pytest.raises(LoginFailed, match=r"(?i)permission denied"):
        only = ("IdentitiesOnly yes", f"IdentityFile {tmp_path}/other0")
        await user_of(link_to(cluster("IdentityAgent SSH_AUTH_SOCK", *only, keyless=True)))
    user = Answers()
    assert (
        await user_of(link_to(cluster("IdentityAgent $SSH_AUTH_SOCK", f"IdentityFile {key}.pub", keyless=True), user))
        == "alice"
    )
    assert user.questions == []


@pytest.mark.parametrize("transport", ["openssh", None])
async def test_the_users_own_master_is_used_and_left_running(node, cluster, link_to, sockets):
    settings = cluster("ControlMaster auto", f"ControlPath {sockets}/%C", "ControlPersist 600")
    link = link_to(settings)
    assert await user_of(link) == "alice"
    await link.close()
    assert list(sockets.iterdir()) == []

    ssh = ["ssh", "-F", settings.ssh_config]
    subprocess.run([*ssh, node.host, "true"], check=True, stdin=subprocess.DEVNULL)
    try:
        before, link = logins(node), link_to(settings)
        assert await user_of(link) == "alice"
        assert await link.run(Command("true"), slow=True) == Reply(0)
        await link.close()
        assert logins(node) == before
    finally:
        run(*ssh, "-O", "exit", node.host)
