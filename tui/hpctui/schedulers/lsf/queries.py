"""Asking bjobs and bhist, in the best form that this LSF answers."""

import re
import time
from collections.abc import Sequence
from contextlib import suppress

from hpctui.model.batches import batches
from hpctui.model.errors import Inconclusive
from hpctui.model.job import ENDED, JobStatus, State
from hpctui.model.shell import Command, Exchange, Reply, quote, words
from hpctui.schedulers.base import Listing
from hpctui.schedulers.lsf import formats, records

# Times carry no zone, and without a bound on their tries the commands wait for ever for a daemon that is down.
_ENVIRONMENT_SETUP = "export TZ=UTC0 LC_ALL=C LSB_NTRIES=2\n"
_FORMS = (f"-o '{formats.FIELDS} gpu_num' -json", f"-o '{formats.FIELDS}' -json", "-l")
"""`-UF` is not among them: OpenLava's takes the % in a path for a format of printf."""
_NOT_UNDERSTOOD = re.compile(r"(?i)usage:|(invalid|illegal) option|valid field|format string")
_IDS_AT_ONCE = 500


def command(script: str, timeout: float = 60, label: str = "") -> Command:
    """Return a command that runs the script in UTC and the C locale, with a limit on LSF's retries."""
    return Command(_ENVIRONMENT_SETUP + script, timeout, label=label or script)


def _says_nothing_found(reply: Reply) -> bool:
    return bool(
        formats.NO_JOBS_FOUND.search(reply.stderr.decode(errors="replace"))
        or formats.NO_JOBS_FOUND.search(reply.text[-1000:])
    )


class LsfQueries:
    """Runs bjobs and bhist, and remembers which output format this LSF supports."""

    def __init__(self) -> None:
        self._form = _FORMS[0]
        self._login: list[str] = []
        self._forgotten: set[str] = set()
        self._endings: dict[tuple[str, int, int | None], JobStatus] = {}

    def bjobs(self, selection: str) -> Exchange[Listing]:
        """List the jobs that these bjobs arguments select.

        The list is empty only if LSF says that it found no job: bjobs has been seen to print nothing, and succeed.
        """
        context = yield from self._context()
        while True:
            form = self._form
            reply = yield command(f"bjobs {form} {selection}", label=f"bjobs {form.split()[-1]} {selection}")
            if form == _FORMS[-1] or not _NOT_UNDERSTOOD.search(reply.stderr.decode(errors="replace")):
                break
            self._form = _FORMS[_FORMS.index(form) + 1]
        found = formats.from_json(reply.text) if form.endswith("-json") else formats.from_long(reply.text) or None
        if (reply.code or found is None) and not _says_nothing_found(reply):
            said = reply.error_message if reply.code or reply.stdout or reply.stderr else "it printed nothing"
            raise Inconclusive(f"bjobs gave no usable answer: {said}")
        return records.listing(found or (), context).checked("bjobs")

    def bhist(self, selection: str) -> Exchange[list[JobStatus]]:
        """List the jobs that these bhist arguments select."""
        context = yield from self._context()
        reply = yield command(f"bhist -l {selection}", timeout=180)
        if not _says_nothing_found(reply):
            reply.checked()
        return records.listing(formats.from_long(reply.text), context).jobs

    def history(self, ids: Sequence[str]) -> Exchange[list[JobStatus]]:
        """List the ended tasks of these jobs.

        Searching the older event logs is slow, so it is not repeated for an id that they lack.
        """
        jobs: list[JobStatus] = []
        for batch in batches(ids, _IDS_AT_ONCE):
            jobs += yield from self.bhist(words(batch))
            if older := set(batch) - {job.id for job in jobs} - self._forgotten:
                jobs += yield from self.bhist(f"-n 0 {words(sorted(older))}")
                self._forgotten |= older - {job.id for job in jobs}
        return [job for job in jobs if job.state in ENDED]

    def with_cancellations(self, jobs: list[JobStatus]) -> Exchange[list[JobStatus]]:
        """Return the jobs, with failed ones marked as cancelled where they were killed by a person.

        OpenLava's bjobs shows a cancelled job as one that failed; only bhist tells them apart.
        """
        if self._form.endswith("-json"):
            return jobs
        unclear = {
            (job.id, job.indices.first, job.ended): job
            for job in jobs
            if job.state is State.FAILED and not job.cause and not 0 < (job.exit_code or 0) <= 128
        }
        past: dict[tuple[str, int], JobStatus] = {}
        if ids := sorted({key[0] for key in unclear.keys() - self._endings.keys()}):
            with suppress(Inconclusive):  # the event log may be closed to users
                past = {(job.id, at): job for job in (yield from self.bhist(words(ids))) for at in job.indices}
        self._endings = {key: self._endings.get(key) or past.get(key[:2], job) for key, job in unclear.items()}
        return [
            records.with_cancellation(job, self._endings.get((job.id, job.indices.first, job.ended), job))
            for job in jobs
        ]

    def requirements(self, task: str) -> Exchange[str]:
        """Ask for the job's resource requirements, as given to -R."""
        reply = yield command(f"bjobs -l {quote(task)}")
        if not any(found := formats.from_long(reply.checked().text)):
            raise Inconclusive(f"bjobs gave no usable answer: {reply.error_message}")
        return found[0].get("RESREQ", "")

    def _context(self) -> Exchange[records.QueryContext]:
        if not self._login:
            reply = yield Command('id -un; (cd && pwd -P) || echo "$HOME"', label="find the home folder")
            self._login = reply.checked().text.splitlines()
        if not self._login:
            raise Inconclusive("`id -un` did not say who you are")
        return records.QueryContext(self._login[0], self._login[-1], time.time())
