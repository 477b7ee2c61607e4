"""Tells whose a connection on this machine's loopback is. On a login node, that is open to every user."""

import asyncio
import os
import socket
import sys
from pathlib import Path

from hpctui.transport.process import capture

Address = tuple[str, int]


async def is_own_connection(peer: Address | None, own: Address) -> bool:
    """Whether the other end of an IPv4 connection is held by this user, or by root, as on WSL."""
    if not peer:
        return False
    if sys.platform != "linux":
        listed = await capture("lsof", "-nP", "-a", f"-u{os.getuid()}", f"-iTCP@{peer[0]}:{peer[1]}", "-Fn")
        return f"n{peer[0]}:{peer[1]}->{own[0]}:{own[1]}" in listed.text.splitlines()
    return await asyncio.to_thread(_owner, peer, own) in (os.getuid(), 0)


def _owner(peer: Address, own: Address) -> int | None:
    """The user of the socket from `peer` to `own`. One that has been closed has no inode, and passes for root's."""
    ends = [f"{int.from_bytes(socket.inet_aton(host), sys.byteorder):08X}:{port:04X}" for host, port in (peer, own)]
    for table in filter(Path.exists, (Path("/proc/net/tcp"), Path("/proc/net/tcp6"))):  # Java connects by IPv6 sockets
        for fields in map(str.split, table.read_text().splitlines()[1:]):
            is_ipv4 = all(len(each) == 13 or each[:24].strip("0") == "FFFF" for each in fields[1:3])
            if is_ipv4 and [each[-13:] for each in fields[1:3]] == ends and fields[9] != "0":
                return int(fields[7])
    return None
