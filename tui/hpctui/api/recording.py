"""Keeps a cluster's commands and replies as files, for a bug report."""

import itertools
import json
import re
from functools import partial
from pathlib import Path

from hpctui.api.client import Client
from hpctui.model.errors import BadInput
from hpctui.model.shell import Command, Reply
from hpctui.model.text import slug


def record_commands(client: Client, folder: Path) -> None:
    """From now on, write each command of the client's clusters with its reply into a file of a new or empty folder."""
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise BadInput(f"{folder} is not empty; name a new folder for the recording")
    except OSError as error:
        raise BadInput(f"{folder} cannot take the recording: {error.strerror}") from error
    numbers = itertools.count(1)

    def keep(name: str, command: Command, reply: Reply) -> None:
        scheduler = client.session(name).known_scheduler
        streams = {"stdin": command.stdin, "stdout": reply.stdout, "stderr": reply.stderr}
        texts = {key: data.decode(errors="backslashreplace") for key, data in streams.items()}
        if scheduler and (pattern := scheduler.environment_in_replies):
            texts["stdout"] = re.sub(pattern, "", texts["stdout"])
        entry = {"cluster": name, "command": command.script, **texts, "exit": reply.code}
        path = folder / f"{next(numbers):05}-{slug(command.label or command.script)[:30]}.json"
        path.write_text(json.dumps(entry, indent=1) + "\n")

    for name in client.cluster_names():
        client.session(name).on_reply = partial(keep, name)
