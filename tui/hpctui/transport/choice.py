"""Chooses how to reach a cluster, and logs in that way."""

import asyncio
import importlib
import shutil
import sys
from contextlib import suppress
from pathlib import Path

from hpctui.model.errors import BadInput
from hpctui.model.settings import ClusterSettings
from hpctui.transport import openssh
from hpctui.transport.host_config import HostConfig, resolve, route
from hpctui.transport.local import LocalLogin
from hpctui.transport.login import KerberosWanted, Login
from hpctui.transport.process import capture
from hpctui.transport.prompts import Interview


async def log_in(cluster: ClusterSettings, interview: Interview, *, borrow: bool) -> Login:
    """Log in with the cluster's transport or, if it names none, with the system's ssh wherever only that will do.

    `borrow` allows the use of a ControlMaster that the user has to the host.
    """
    if sys.platform == "win32":
        raise BadInput("hpctui cannot reach a cluster from Windows itself; install and run it in WSL (`wsl --install`)")
    host, config = cluster.host, cluster.ssh_config
    if host is None:
        return LocalLogin()
    hops = [await resolve(host, config)] if cluster.transport == "openssh" else await route(host, config)
    if borrow and cluster.transport != "asyncssh" and (master := await openssh.users_master(hops[-1], config)):
        return master
    if cluster.transport == "asyncssh" or not (cluster.transport or await _needs_system_ssh(hops, config)):
        # Importing asyncssh takes long enough to stall the screen.
        builtin = await asyncio.to_thread(importlib.import_module, "hpctui.transport.builtin.login")
        try:
            login: Login = await builtin.log_in(hops, interview)
        except KerberosWanted:
            if cluster.transport:
                raise
        else:
            return login
    return await openssh.log_in(host, hops[-1], config, interview)


async def _needs_system_ssh(hops: list[HostConfig], config: str | None) -> bool:
    """Whether ssh would use something on this route that the built-in client lacks."""
    for hop in hops:
        if hop.get("pkcs11provider") or hop.get("hostbasedauthentication") == "yes":
            return True
        if any(map(_is_security_key, hop.files("identityfile"))):
            return True
    for jump in hops[:-1]:
        if await openssh.users_master(jump, config):
            return True
    return any(hop.kerberos for hop in hops) and await _has_kerberos_ticket()


def _is_security_key(identity: Path) -> bool:
    with suppress(OSError):
        return Path(f"{identity}.pub").read_bytes().startswith(b"sk-")
    return False


async def _has_kerberos_ticket() -> bool:
    return bool(shutil.which("klist")) and not (await capture("klist", "-s")).code
