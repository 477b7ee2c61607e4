"""The names of an array's tasks, and the tasks that a name or some parameters pick."""

import re
from functools import cached_property

from hpctui.model.indices import IndexSet
from hpctui.model.spec import JobSpec

_LIKE_INDICES = re.compile(r"[-0-9,: %]*")
_MAX_LISTED = 3


class TaskLabels:
    """The labels of one job's tasks: by its `label`, by a table's first column if that is unique, or by parameters."""

    def __init__(self, spec: JobSpec) -> None:
        self._spec, self._indices = spec, spec.indices or IndexSet()

    @cached_property
    def by_index(self) -> dict[int, str]:
        """Each task's label. It is empty for a job whose tasks have only indices."""
        spec, names = self._spec, self._spec.identifying_names
        if spec.label and self._indices:
            return dict(zip(self._indices, spec.each_filled(spec.label), strict=True))
        if spec.sheet and len(set(first := spec.column(spec.parameter_names[0])) - {""}) == len(self._indices):
            return dict(enumerate(first, 1))
        return dict(enumerate(spec.each_filled(" ".join(f"{name}=${name}" for name in names)), 1)) if names else {}

    @cached_property
    def _by_label(self) -> dict[str, int]:
        return {label: index for index, label in self.by_index.items()}

    @cached_property
    def _searched(self) -> list[str]:
        """For each task, the text that a filter looks through."""
        parameters = self._spec.each_filled(" ".join(f"{name}=${name}" for name in self._spec.parameter_names))
        return [f"{label} {text}".lower() for label, text in zip(self.by_index.values(), parameters, strict=False)]

    @property
    def repeated(self) -> tuple[int, int] | None:
        """The indices of two tasks with the same label, if there are any."""
        others = ((index, self._by_label[label]) for index, label in self.by_index.items())
        return next((pair for pair in others if pair[0] != pair[1]), None)

    def text(self, tasks: IndexSet) -> str:
        """Return what stands between the brackets for these tasks, in a message. `select` reads it."""
        if len(tasks) > _MAX_LISTED or not self.by_index:
            return str(tasks)
        labels = [self.by_index[index] for index in tasks]
        if any(self._by_label[label] != index for label, index in zip(labels, tasks, strict=True)):
            return str(tasks)
        if len(labels) == 1:
            return f"label={labels[0]}" if _LIKE_INDICES.fullmatch(labels[0]) and labels != [str(tasks)] else labels[0]
        plain = not any(_LIKE_INDICES.fullmatch(label) or re.search("[ ,=]", label) for label in labels)
        return ",".join(labels) if plain else str(tasks)

    def containing(self, text: str) -> IndexSet:
        """Return the tasks whose label or `name=value` has this text, which is in lower case."""
        return IndexSet.of(index for index, own in zip(self.by_index, self._searched, strict=True) if text in own)

    def select(self, text: str) -> IndexSet:
        """Return the tasks that labels, indices or `name=value` pairs pick, or raise a ValueError that says why not."""
        if re.fullmatch("0|[1-9][0-9]{0,9}", text) and int(text) in self._indices:
            if self._by_label.get(text, int(text)) != int(text):
                raise ValueError(f"{text} is one task's index and another's label; write index={text} or label={text}")
        elif text in self._by_label:
            return IndexSet.of([self._by_label[text]])
        if all(label in self._by_label for label in text.split(",")) and not _LIKE_INDICES.fullmatch(text):
            return IndexSet.of(self._by_label[label] for label in text.split(","))
        if "=" in text:
            return self._with_values(dict(re.findall(r"(\w+)=(.*?)(?=[ ,]+\w+=|$)", text)))
        if self.by_index and not _LIKE_INDICES.fullmatch(text):
            raise ValueError(f'has no task "{text}"; its first is "{next(iter(self.by_index.values()))}"')
        return IndexSet.parse(text.partition("%")[0])

    def _with_values(self, wanted: dict[str, str]) -> IndexSet:
        tasks = self._indices
        for name, value in wanted.items():
            if name in self._spec.parameter_names or name == "label":
                own = self._spec.column(name) if name in self._spec.parameter_names else self.by_index.values()
                tasks &= IndexSet.of(index for index, each in zip(self._indices, own, strict=False) if each == value)
            elif name == "index":
                tasks &= IndexSet.parse(value)
            else:
                raise ValueError(f'has no parameter "{name}"')
        if not (tasks and wanted):
            raise ValueError(f"has no task with {' '.join(map('='.join, wanted.items()))}")
        return tasks
