"""Which tasks of its parent each task of an `after_each` job waits for. Those are its partners."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from hpctui.model.indices import IndexSet
from hpctui.model.spec import JobSpec

_Values = tuple[str, ...]


class Pairing:
    """The partners of a child's tasks in one parent.

    They are the parent's tasks that agree in every parameter that both jobs have. Where the jobs share none, or with
    `by_parameters` off, a task's partner is the task of the same index. All the work is linear in the number of tasks.
    """

    def __init__(self, child: JobSpec, parent: JobSpec, *, by_parameters: bool = True) -> None:
        self._child, self._parent = child, parent
        self._children, self._parents = child.indices or IndexSet(), parent.indices or IndexSet()
        theirs = parent.identifying_names if by_parameters else []
        self.shared = [name for name in child.identifying_names if name in theirs]
        """The parameters in which partners agree."""

    @cached_property
    def by_index(self) -> bool:
        """Whether each task waits just for the task of its own index, which is all that some schedulers can do."""
        if not self.shared or self._same_sweep:
            return True
        return all(self._parent_tasks.get(values) == [index] for index, values in self._child_values.items())

    @property
    def unpaired(self) -> IndexSet:
        """The child's tasks that have no partner."""
        return self._children - self.dependents(self._parents)

    def fault(self, parent: str) -> str | None:
        """Return a message if some task has no partner in the parent, which has this name."""
        if not (lacking := self.unpaired):
            return None
        if self.shared:
            values = " ".join(f"{key}={self._child.parameters(lacking.first)[key]}" for key in self.shared)
            return f'"{parent}" has no task with {values}; give it that value too, or use after'
        shown = str(IndexSet(lacking.ranges[:5])) + ",..." * (len(lacking.ranges) > 5)
        return f'"{parent}" has no task {shown}; give both arrays the same indices, or use after'

    def partners(self, children: IndexSet) -> IndexSet:
        """Return the parent's tasks that any of these tasks of the child waits for."""
        return children & self._parents if self.by_index else IndexSet.union(each for _, each in self.groups(children))

    def dependents(self, parents: IndexSet) -> IndexSet:
        """Return the child's tasks that wait for any of these tasks of the parent."""
        if self.by_index or not parents:
            return parents & self._children
        found = {self._parent_values[index] for index in parents}
        return IndexSet.of(index for index, values in self._child_values.items() if values in found)

    def groups(self, children: IndexSet) -> Iterator[tuple[Sequence[int], IndexSet]]:
        """Yield these tasks of the child in groups that have the same partners, each group with its partners."""
        if self.by_index:
            return (([index], IndexSet.of([index])) for index in children & self._parents)
        groups = _by_values({index: self._child_values[index] for index in children})
        return ((tasks, IndexSet.of(self._parent_tasks.get(values, ()))) for values, tasks in groups.items())

    @property
    def _same_sweep(self) -> bool:
        """Whether both jobs have the same tasks, of which no two agree. That is common, and quick to see."""
        child, parent = self._child, self._parent
        if (child.sheet, list(child.sweep.items())) != (parent.sheet, list(parent.sweep.items())):
            return False
        return len(set(zip(*map(child.column, self.shared), strict=True))) == len(self._children)

    @cached_property
    def _child_values(self) -> dict[int, _Values]:
        return self._child.parameter_values(self.shared)

    @cached_property
    def _parent_values(self) -> dict[int, _Values]:
        return self._parent.parameter_values(self.shared)

    @cached_property
    def _parent_tasks(self) -> dict[_Values, list[int]]:
        return _by_values(self._parent_values)


def _by_values(tasks: dict[int, _Values]) -> dict[_Values, list[int]]:
    groups: dict[_Values, list[int]] = {}
    for index, values in tasks.items():
        groups.setdefault(values, []).append(index)
    return groups
