"""What `ssh HOST` reaches is reached, and what it would refuse is refused."""

import subprocess

import pytest

from hpctui.model.errors import LoginFailed, Unreachable
from hpctui.model.shell import Command
from tests.support.sshd import Answers, asyncssh
from tests.support.waiting import until


@pytest.fixture
def server(serve):
    return serve()


@pytest.fixture
def log_in(link_to, transport):
    async def attempt(server, user=None):
        link = link_to(server.cluster(transport=transport), user)
        assert (await link.run(Command("echo $HOME"))).text == f"{server.home}\n"
        await link.close()

    return attempt


def new_key(kind="ssh-ed25519"):
    return asyncssh.generate_private_key(kind)


def line(name, key):
    return f"{name} {key.export_public_key().decode()}"


def encrypt(path, passphrase, *options):
    subprocess.run(["ssh-keygen", "-qp", "-a1", "-P", "", "-N", passphrase, "-f", path, *options], check=True)


@pytest.mark.parametrize("hashed", ["yes", "no"])
async def test_an_unknown_host_key_is_shown_and_remembered(server, log_in, hashed):
    server.configure(f"HashKnownHosts {hashed}")
    other = line("other", new_key())
    server.known_hosts.write_text(other)
    user = Answers(trust=True)
    await log_in(server, user)
    (question,) = user.questions
    assert server.host_key.get_fingerprint() in question.text
    first, added = server.known_hosts.read_text().splitlines(keepends=True)
    assert (first, added.startswith("|1|")) == (other, hashed == "yes")
    await log_in(server)


@pytest.mark.parametrize("transport", ["asyncssh"])
async def test_a_new_host_key_gets_a_line_of_its_own(server, log_in):
    other = line("other", new_key())
    server.known_hosts.write_text(other.strip())
    await log_in(server, Answers(trust=True))
    assert server.known_hosts.read_text() == other + line(f"[127.0.0.1]:{server.port}", server.host_key)


@pytest.mark.parametrize("transport", ["asyncssh"])
async def test_a_malformed_host_name_is_named(server, log_in):
    server.configure("HostName a..invalid")
    with pytest.raises(Unreachable, match=r"can't reach login \(a..invalid"):
        await log_in(server)


@pytest.mark.parametrize(
    ("checking", "user"), [("ask", None), ("ask", Answers(trust=False)), ("yes", Answers(trust=True))]
)
async def test_an_unknown_host_key_needs_a_yes(server, log_in, checking, user):
    server.configure(f"StrictHostKeyChecking {checking}")
    server.known_hosts.unlink()
    with pytest.raises(LoginFailed, match=r"(?i)host key"):
        await log_in(server, user)
    assert not server.known_hosts.exists()
    assert server.logins == 0


async def test_having_no_known_hosts_file_does_not_turn_checking_off(server, log_in):
    server.configure("UserKnownHostsFile none")
    with pytest.raises(LoginFailed, match=r"(?i)host key"):
        await log_in(server)


@pytest.mark.parametrize("checking", ["accept-new", "no"])
async def test_ssh_config_may_accept_new_host_keys(server, log_in, checking):
    server.configure(f"StrictHostKeyChecking {checking}")
    server.known_hosts.unlink()
    await log_in(server)
    assert server.known_hosts.read_text() == line(f"[127.0.0.1]:{server.port}", server.host_key)


@pytest.mark.parametrize("checking", ["ask", "accept-new", "no"])
@pytest.mark.parametrize("kind", ["ssh-ed25519", "ecdsa-sha2-nistp256"])
async def test_a_changed_host_key_is_refused(server, log_in, checking, kind):
    server.configure(f"StrictHostKeyChecking {checking}")
    server.present(new_key(kind))
    known, user = server.known_hosts.read_text(), Answers(trust=True)
    with pytest.raises(LoginFailed, match="has changed"):
        await log_in(server, user)
    assert (user.questions, server.logins, server.known_hosts.read_text()) == ([], 0, known)


async def test_a_revoked_host_key_is_refused(server, log_in):
    server.known_hosts.write_text(line("@revoked *", server.host_key) + server.known_hosts.read_text())
    with pytest.raises(LoginFailed):
        await log_in(server, Answers(trust=True))
    assert server.logins == 0


async def test_the_known_one_of_several_host_keys_is_used(server, log_in):
    known = new_key("ecdsa-sha2-nistp256")
    server.present(server.host_key, known)
    server.known_hosts.write_text(line(f"[127.0.0.1]:{server.port}", known))
    await log_in(server)


async def test_a_host_key_alias_is_looked_up_without_the_port(server, log_in):
    server.configure("HostKeyAlias pool")
    server.known_hosts.write_text(line("pool", server.host_key))
    await log_in(server)


@pytest.mark.parametrize("trusted", ["authority", "plain key", "another authority and the plain key"])
async def test_a_host_with_a_certificate(server, log_in, trusted):
    authority = new_key()
    certificate = authority.generate_host_certificate(server.host_key, "login", principals=["127.0.0.1"])
    server.present((server.host_key, certificate))
    if trusted == "authority":
        server.known_hosts.write_text(line("@cert-authority 127.0.0.*", authority))
    elif trusted != "plain key":
        server.known_hosts.write_text(line("@cert-authority *", new_key()) + server.known_hosts.read_text())
    await log_in(server)


async def test_a_plain_key_is_asked_about_although_an_authority_is_known(server, log_in):
    server.known_hosts.write_text(line("@cert-authority *", new_key()))
    await log_in(server, user := Answers(trust=True))
    assert [server.host_key.get_fingerprint() in question.text for question in user.questions] == [True]


@pytest.mark.parametrize("flaw", ["another authority", "another name", "expired", "revoked authority"])
async def test_a_flawed_certificate_proves_nothing(server, log_in, flaw):
    authority = new_key()
    certificate = (new_key() if flaw == "another authority" else authority).generate_host_certificate(
        server.host_key,
        "login",
        principals=["elsewhere" if flaw == "another name" else "127.0.0.1"],
        valid_before="-1d" if flaw == "expired" else "+1d",
    )
    server.present((server.host_key, certificate))
    revoked = line("@revoked *", authority) if flaw == "revoked authority" else ""
    server.known_hosts.write_text(revoked + line("@cert-authority *", authority))
    with pytest.raises(LoginFailed):
        await log_in(server)
    assert server.logins == 0


async def test_an_old_server_is_reached_once_its_algorithms_are_allowed(server, log_in):
    host_key, server.user_key = new_key("ssh-rsa"), new_key("ssh-rsa")
    server.user_key.write_private_key(server.identity)
    server.known_hosts.write_text(line(f"[127.0.0.1]:{server.port}", host_key))
    server.present(host_key, server_host_key_algs=["ssh-rsa"], pubkey_signature_algs=["ssh-rsa"])
    server.configure("HostKeyAlgorithms -ssh-rsa")
    with pytest.raises(Unreachable):
        await log_in(server)
    server.configure("HostKeyAlgorithms +ssh-rsa", "PubkeyAcceptedKeyTypes +ssh-rsa")
    await log_in(server)


async def test_each_hop_has_its_host_key_checked(serve, server, log_in):
    jump = serve("jump")
    server.configure(via=jump)
    jump.known_hosts.unlink()
    server.known_hosts.unlink()
    with pytest.raises(LoginFailed, match=r"(?i)host key"):
        await log_in(server)
    user = Answers(trust=True)
    await log_in(server, user)
    for hop, question in zip((jump, server), user.questions, strict=True):
        assert hop.host_key.get_fingerprint() in question.text


async def test_an_untidy_configuration_works_as_it_does_for_ssh(server, log_in):
    folder = server.folder / "my keys"
    folder.mkdir()
    server.identity.rename(folder / "alice@127.0.0.1")
    (folder / "junk").write_text("not a key")
    (folder / "known").write_bytes(b"junk\n@what \xff\n|1|x\n" + server.known_hosts.read_bytes())
    (server.folder / "1.conf").write_text("User alice # it's me\n")
    (server.folder / "2.conf").write_text("User bob\n")
    server.configure(
        f"Include {server.folder}/*.conf",
        f'IdentityFile "{folder}/junk"',
        f'IdentityFile "{folder}/%r@%h"',
        f'CertificateFile "{folder}/missing"',
        f'IdentityAgent "{folder}/missing"',
        f'UserKnownHostsFile "{folder}/missing" "{folder}/known"',
        "RequestTTY force",
        "RemoteCommand tmux attach",
        "Compression yes",
        'Match exec "test a = a"',
    )
    await log_in(server)


async def test_set_env_reaches_the_shell(server, link_to, transport):
    server.configure('SetEnv PROJECT="a b"')
    assert (await link_to(server.cluster(transport=transport)).run(Command("echo $PROJECT"))).text == "a b\n"


async def test_a_passphrase_is_asked_only_for_the_key_that_the_server_takes(server, log_in):
    other = server.folder / "other"
    other.touch(0o600)
    new_key().write_private_key(other)
    encrypt(other, "never asked")
    server.configure(f"IdentityFile {other}")
    await log_in(server, user := Answers())
    assert user.questions == []
    encrypt(server.identity, "sésame")
    await log_in(server, user := Answers("sésame"))
    assert [(question.secret, "passphrase" in question.text.lower()) for question in user.questions] == [(True, True)]


async def test_an_encrypted_pem_key_without_its_public_half(server, log_in):
    server.user_key = new_key("ssh-rsa")
    server.user_key.write_private_key(server.identity)
    encrypt(server.identity, "sesame", "-mPEM")
    await log_in(server, Answers("sesame"))


@pytest.mark.parametrize("transport", ["asyncssh"])
async def test_a_passphrase_may_be_mistyped_and_serves_every_hop(serve, server, log_in):
    jump = serve("jump")
    jump.user_key = server.user_key
    jump.configure(f"IdentityFile {server.identity}")
    server.configure(via=jump)
    encrypt(server.identity, "sesame")
    await log_in(server, Answers("typo", "sesame"))
    with pytest.raises(LoginFailed, match="wrong passphrase"):
        await log_in(server, Answers("a", "b", "c", "sesame"))
    with pytest.raises(LoginFailed, match="cancelled"):
        await log_in(server, Answers())
    with pytest.raises(LoginFailed, match="needs its passphrase"):
        await log_in(server)


async def test_a_chain_of_jump_hosts_is_followed_in_order(serve, server, log_in):
    outer, first, second = serve("outer"), serve("first"), serve("second", password="pw")
    first.configure(via=outer)
    second.configure("User bob", "Port 1", "ProxyJump unused")
    server.configure(f"ProxyJump first,alice@second:{second.port}", via=first)
    server.ssh_config.write_text(server.ssh_config.read_text() + second.ssh_config.read_text())
    await log_in(server, Answers("pw"))
    assert [hop.forwards for hop in (outer, first, second)] == [[first.port], [second.port], [server.port]]


@pytest.mark.parametrize("transport", ["asyncssh"])
async def test_a_loop_of_jump_hosts_is_refused(serve, server, log_in):
    jump = serve("jump")
    jump.configure("ProxyJump login")
    server.configure(via=jump)
    with pytest.raises(Unreachable, match="more than 10 jump hosts"):
        await log_in(server)


async def test_a_proxy_command_has_a_shell_and_may_ask(serve, server, log_in, monkeypatch):
    jump = serve("jump", code="1")
    monkeypatch.setenv("GATE", str(jump.ssh_config))
    server.configure('ProxyCommand ssh -v -F "$GATE" -W %h:%p jump | cat')
    await log_in(server, Answers("1"))
    assert jump.forwards == [server.port]
    await until(lambda: jump.idle)
    with pytest.raises(LoginFailed, match="cancelled"):
        await log_in(server, Answers())
    assert jump.refusals == 0


async def test_a_failing_proxy_command_is_quoted(server, log_in):
    server.configure("ProxyCommand sh -c 'echo the VPN is down >&2'")
    with pytest.raises(Unreachable, match="the VPN is down"):
        await log_in(server)
