"""Invented replies of IBM LSF, written from its documented formats. None of this was recorded."""

import json
import time

from hpctui.schedulers.lsf.formats import FIELDS
from tests.support.replay import reply

LOGIN = reply("pbsuser\n/home/pbsuser\n")


def stamp(ago=0):
    return time.strftime("%b %e %H:%M", time.gmtime(time.time() - ago))


def row(jobid, stat, **fields):
    """A record of `bjobs -o -json`: keys in upper case, and text for every value."""
    started = stat not in ("PEND", "PSUSP")
    usual = {"jobindex": 0, "job_name": "work", "user": "pbsuser", "queue": "normal", "proj_name": "default"}
    usual |= {"sub_cwd": "$HOME/run", "command": "./work", "submit_time": stamp()}
    usual |= {"exec_host": "n1", "start_time": stamp()} if started else {}
    usual |= {"finish_time": f"{stamp()} L"} if stat in ("DONE", "EXIT") else {}
    values = dict.fromkeys(FIELDS.split(), "") | usual | {"jobid": jobid, "stat": stat} | fields
    return {key.upper(): str(value) for key, value in values.items()}


def bjobs(*rows):
    answer = {"COMMAND": "bjobs", "JOBS": len(rows), "RECORDS": rows}
    return reply(json.dumps(answer, indent=2, separators=(",", ":")) + "\n")


def accepted(jobid):
    return reply(f"Job <{jobid}> is submitted to default queue <normal>.\n")


def as_command(script):
    """A script as bjobs shows it, cut short as some versions do."""
    return script.replace("\n", ";")[:511]
