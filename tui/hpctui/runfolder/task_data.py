"""Shell text that differs from task to task. It is kept in the plan's folder, so that no script grows with its array.

Each task has a function for each kind of text, which task_data.sh calls. A file covers a thousand indices, so that a
task never reads more.
"""

from collections.abc import Mapping

from hpctui.model.run import Plan

INDICES_PER_FILE = 1000


def task_data_path(plan: Plan, name: str, index: int) -> str:
    """Return the path of the file that has a task's line. A `name` is `TOKEN.KIND`."""
    return f"{plan.folder}/data/{name}.{index // INDICES_PER_FILE}"


def task_data_files(plan: Plan, name: str, lines: Mapping[int, str]) -> dict[str, str]:
    """Return the files that hold one line of shell for each of these indices, by path."""
    files: dict[int, list[str]] = {}
    for index, line in sorted(lines.items()):
        files.setdefault(index // INDICES_PER_FILE, []).append(f"{task_function(name, index)}() {{ {line}; }}\n")
    return {task_data_path(plan, name, at * INDICES_PER_FILE): "".join(text) for at, text in files.items()}


def task_function(name: str, index: int | str) -> str:
    """Return the name of the function that runs a task's line."""
    return f"hpctui_{name.rpartition('.')[2]}_{index}"


def task_data_command(name: str, index: int | None = None) -> str:
    """Return the shell command that runs the line of the task with this index, or else of the running task."""
    return f"hpctui_task_line {name}" + ("" if index is None else f" {index}")
