"""hold_jobs.py FIRST LAST, on the node: submits separate held jobs named bj000001 and up.

It calls libslurm, since starting sbatch 100,000 times takes 20 minutes.
"""

import ctypes
import os
import sys
from ctypes import c_char_p, c_uint32, c_void_p
from pathlib import Path

# job_desc_msg_t in slurm.h of 24.11 on 64-bit Linux. Another release has another library name.
LIBRARY, SIZE = "libslurm.so.42", 912
FIELDS = {
    "environment": (c_void_p, 232),
    "env_size": (c_uint32, 276),
    "group_id": (c_uint32, 320),
    "name": (c_char_p, 432),
    "priority": (c_uint32, 504),
    "script": (c_char_p, 576),
    "user_id": (c_uint32, 720),
    "work_dir": (c_char_p, 736),
}


def main(first, last):
    slurm = ctypes.CDLL(LIBRARY, ctypes.RTLD_GLOBAL)
    slurm.slurm_init(None)
    request, reply = ctypes.create_string_buffer(SIZE), c_void_p()
    slurm.slurm_init_job_desc_msg(request)
    fields = {name: kind.from_buffer(request, offset) for name, (kind, offset) in FIELDS.items()}
    environment = (c_char_p * 2)(b"PATH=/usr/bin")
    values = {
        "environment": ctypes.addressof(environment),
        "env_size": 1,
        "group_id": os.getgid(),
        "priority": 0,
        "script": b"#!/bin/sh\ntrue\n",
        "user_id": os.getuid(),
        "work_dir": bytes(Path.cwd()),
    }
    for name, value in values.items():
        fields[name].value = value
    for number in range(first, last + 1):
        fields["name"].value = b"bj%06d" % number
        if slurm.slurm_submit_batch_job(request, ctypes.byref(reply)):
            slurm.slurm_perror(b"submitting")
            sys.exit(1)
        slurm.slurm_free_submit_response_response_msg(reply)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
