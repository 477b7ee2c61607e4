"""What a user may still use of a cluster, and has used."""

from msgspec import Struct


class Limit(Struct, frozen=True):
    """One limit, and how much of it is in use. A limit on each single job has no use."""

    scope: str
    """Whose it is, such as "you in QOS normal" or "account physics"."""
    name: str
    limit: float
    used: float | None = None
    native: str = ""
    """The scheduler's name for it."""

    def __str__(self) -> str:
        used = "" if self.used is None else f"{self.used:,.10g} of "
        return f"{used}{self.limit:,.10g} {self.name}, for {self.scope}"


class Standing(Struct, frozen=True):
    """A user's limits and fair share, with a sentence on each thing that the site does not tell."""

    limits: list[Limit] = []
    fair_share: dict[str, float] = {}
    """By account. On Slurm it is from 0 to 1, and higher is better; on HTCondor, lower is better."""
    fair_share_meaning: str = ""
    """How to read those numbers."""
    hidden: list[str] = []


class Charge(Struct, frozen=True):
    """A time for which one try of a job held CPUs and GPUs."""

    account: str
    run: str
    start: int
    end: int
    cpus: int
    gpus: int


class Hours(Struct, frozen=True):
    """The CPU and GPU hours of an account, a run or a day."""

    name: str
    cpu_hours: float
    gpu_hours: float


class Account(Struct, frozen=True, kw_only=True):
    """All that `hpctui account` reports of one cluster. Jobs of no run or no account are under the name ""."""

    cluster: str
    days: int
    limits: list[Limit]
    fair_share: dict[str, float]
    fair_share_meaning: str
    accounts: list[Hours]
    runs: list[Hours]
    by_day: list[Hours]
    hidden: list[str]
