"""Spans of time, as Slurm reads and writes them."""

from hpctui.model.units import Duration


def format_time(time: int) -> str:
    """Write seconds as Slurm's `[D-]HH:MM:SS`."""
    days, rest = divmod(time, 86400)
    return (f"{days}-" if days else "") + Duration(rest).clock


def parse_seconds(typed: str) -> int:
    """Parse a Slurm time (M, M:S, H:M:S, D-H, D-H:M or D-H:M:S) into seconds."""
    days, dash, rest = typed.rpartition("-")
    parts = [int(float(part)) for part in rest.split(":")]
    units = (3600, 60, 1) if dash or len(parts) == 3 else (60, 1)
    return int(days or 0) * 86400 + sum(part * unit for part, unit in zip(parts, units, strict=False))
