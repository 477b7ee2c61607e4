"""What users are told while files move between this machine and a cluster."""

from msgspec import Struct


class TransferProgress(Struct, frozen=True):
    """How far an upload or a fetch has come."""

    number: int
    """Tells it from other transfers that go on at the same time."""
    title: str
    """What is being done, such as "uploading"."""
    total_files: int
    total_bytes: int
    files: int = 0
    bytes: int = 0
    seconds: float = 0
    over: bool = False
    """Whether this is the last report, however the transfer ended."""
