"""A link to the node's sshd that has a round-trip time and counts its bytes."""

import asyncio
import re
import threading
from contextlib import suppress


class Relay:
    def __init__(self, node, folder, round_trip=0.0):
        self.bytes, self._delay = 0, round_trip / 2
        config = node.ssh_config.read_text()
        self._port = int(re.search(r"Port (\d+)", config)[1])
        loop = asyncio.new_event_loop()
        self._server = loop.run_until_complete(asyncio.start_server(self._serve, "127.0.0.1", 0))
        threading.Thread(target=loop.run_forever, daemon=True).start()

        port = self._server.sockets[0].getsockname()[1]
        known = node.ssh_config.with_name("known_hosts")
        (folder / "known_hosts").write_text(known.read_text().replace(f":{self._port} ", f":{port} "))
        config = config.replace(f"Port {self._port}", f"Port {port}").replace(str(known), str(folder / "known_hosts"))
        self.ssh_config = folder / "ssh_config"
        self.ssh_config.write_text(config)

    async def _serve(self, reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._port)
        await asyncio.gather(self._carry(reader, far_writer), self._carry(far_reader, writer))

    async def _carry(self, reader, writer):
        loop = asyncio.get_running_loop()
        with suppress(ConnectionError):
            while data := await reader.read(1 << 20):
                self.bytes += len(data)
                loop.call_later(self._delay, writer.write, data)
        loop.call_later(self._delay, writer.close)
