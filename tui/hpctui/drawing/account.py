"""A user's account as styled lines."""

from collections.abc import Iterator, Sequence

from hpctui.drawing.plots import plot
from hpctui.drawing.spans import ACCENT, FAINT, PLAIN, STRONG, SUCCESS, WARNING, Span, bar, fitted
from hpctui.model.account import Account, Hours, Limit
from hpctui.model.batches import batches
from hpctui.model.text import few_digits

MAX_RUNS = 15
_NAME_WIDTH = 26


def account_lines(account: Account, width: int) -> Iterator[list[Span]]:
    """Yield the lines on the limits, the fair share and the hours."""
    yield from ([(sentence, WARNING)] for sentence in account.hidden)
    if account.limits or not account.hidden:
        yield [("Limits", STRONG), ("" if account.limits else "  none", FAINT)]
    yield from map(_limit_line, account.limits)
    if account.fair_share:
        yield from ([], [("Fair share", STRONG), (f"  {account.fair_share_meaning}", FAINT)])
        yield from ([*_name(name), (f"{share:.4g}", PLAIN)] for name, share in account.fair_share.items())
    yield []
    title = f"Last {account.days} days" if account.days > 1 else "Last day"
    yield [*fitted([(title, STRONG)], _NAME_WIDTH + 2), (f"{'CPU HOURS':>10}{'GPU HOURS':>12}", FAINT)]
    yield from _hours_lines(account.accounts, "account {}", "all jobs" if len(account.accounts) == 1 else "no account")
    yield from _hours_lines(account.runs[:MAX_RUNS], "  {}", "  jobs of no run")
    if more := len(account.runs[MAX_RUNS:]):
        yield [(f"    and {more:,} smaller runs", FAINT)]
    if not account.accounts:
        yield [("  No job has run.", FAINT)]
    for title, values in (
        ("CPU", [day.cpu_hours for day in account.by_day]),
        ("GPU", [day.gpu_hours for day in account.by_day]),
    ):
        yield from _daily_plot(title, values, account.by_day, width - 2) if any(values) else ()


def _name(name: str) -> list[Span]:
    return [("  ", PLAIN), *fitted([(name, PLAIN)], _NAME_WIDTH)]


def _limit_line(limit: Limit) -> list[Span]:
    if limit.used is None:
        meter, amount = [(" " * 10, PLAIN)], f" {few_digits(limit.limit)}"
    else:
        fraction = limit.used / limit.limit if limit.limit else 1
        meter = bar(fraction, 10, WARNING if fraction >= 0.9 else SUCCESS)
        amount = f" {few_digits(limit.used)} of {few_digits(limit.limit)}"
    return [*_name(limit.scope), *meter, (f"{amount} {limit.name}", PLAIN)]


def _hours_lines(hours: Sequence[Hours], form: str, nameless: str) -> Iterator[list[Span]]:
    for each in hours:
        amounts = f"{few_digits(each.cpu_hours):>10}{few_digits(each.gpu_hours) if each.gpu_hours else '':>12}"
        yield [*_name(form.format(each.name) if each.name else nameless), (amounts, PLAIN)]


def _daily_plot(title: str, values: list[float], days: Sequence[Hours], width: int) -> Iterator[list[Span]]:
    """Each day gets some columns or, if there are too many, each column the highest of some days."""
    group, repeat = -(-len(values) // width), max(1, min(3, width // len(values)))
    columns = [max(batch) for batch in batches(values, group) for _ in range(repeat)]
    yield from ([], [(f"{title} hours a day", STRONG), (f"  up to {few_digits(max(values))}", FAINT)])
    yield from ([(f"  {line}", ACCENT)] for line in plot(columns, max(values), 3))
    yield [(f"  {days[0].name}{days[-1].name:>{max(11, len(columns) - 10)}}", FAINT)]
