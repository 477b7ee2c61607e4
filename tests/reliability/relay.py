"""A TCP relay on this machine's loopback, in front of a testbed node, whose links a test can cut."""

import re
import select
import socket
import threading
from contextlib import suppress


class Relay:
    """`ssh_config` reaches the node through it. `at_packet(n, action)` acts just before it passes the nth packet on."""

    def __init__(self, node, folder):
        text = node.ssh_config.read_text()
        self._port = int(re.search(r"Port ([0-9]+)", text)[1])
        self._listener = socket.create_server(("127.0.0.1", 0))
        port = self._listener.getsockname()[1]
        self._links, self._trigger, self._action, self.packets = [], None, None, 0
        known_hosts, self.ssh_config = folder / "relay_known_hosts", folder / "relay_ssh_config"
        key = (node.ssh_config.parent / "known_hosts").read_text().partition(" ")[2]
        known_hosts.write_text(f"[127.0.0.1]:{port} {key}")
        text = re.sub(r"UserKnownHostsFile .*", f'UserKnownHostsFile "{known_hosts}"', text)
        self.ssh_config.write_text(text.replace(f"Port {self._port}", f"Port {port}"))
        threading.Thread(target=self._accept, daemon=True).start()

    def at_packet(self, number, action):
        self._trigger, self._action = number, action

    def cut(self):
        """New connections still work."""
        for end in list(self._links):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut()

    def _accept(self):
        with suppress(OSError):
            while True:
                near = self._listener.accept()[0]
                far = socket.create_connection(("127.0.0.1", self._port))
                for end in (near, far):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._links += [near, far]
                threading.Thread(target=self._pass, args=(near, far), daemon=True).start()

    def _pass(self, near, far):
        with near, far, suppress(OSError):
            while data := (source := select.select([near, far], [], [])[0][0]).recv(1 << 16):
                self.packets += 1
                if self.packets == self._trigger:
                    self._action()
                (far if source is near else near).sendall(data)
