"""Dependencies as the condition of `bsub -w`.

A job whose condition can never hold stays pending, and so does whatever waits for its end. `-ti` is no cure: OpenLava
lacks it, and nothing promises that it spares the orphan's own dependents. So a job whose end is awaited never gets
such a condition. It starts when its parents have ended, and its gate decides whether it does any work.
"""

from collections.abc import Sequence

from hpctui.model.spec import DependencyKind
from hpctui.schedulers.writer import Parent


def condition(parents: Sequence[Parent], *, must_end: bool) -> str:
    """Return the `bsub -w` condition for these parents.

    With `must_end`, it only waits for them to end, so that the job is never left pending.
    """
    return " && ".join(
        dict.fromkeys(_test(parent, DependencyKind.ANY if must_end else parent.kind) for parent in parents)
    )


def _test(parent: Parent, kind: DependencyKind) -> str:
    if parent.attempt.tasks:  # pairing tasks is only documented for names, which are not unique; the gate does it
        return f"{'numdone' if kind is DependencyKind.OK else 'numended'}({parent.id},*)"
    test = {DependencyKind.OK: "done", DependencyKind.FAILED: "exit"}.get(kind, "ended")
    return f"{test}({parent.id})"
