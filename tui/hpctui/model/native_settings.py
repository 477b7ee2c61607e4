"""Which of a job's native settings its results may depend on: all that are not known to only ask for resources."""

import re
from collections.abc import Iterator

from hpctui.model.spec import JobSpec

_RESOURCE_KEYS = set(
    """alloc_flags bid chunk clusters dag_command gpu_resource hosts memory_resource mpi_environment node_environment
    requirements resources scatter submit_command time_attribute whole_nodes""".split()
)
_LONG_OPTIONS = """account begin constraint cpus-per-(?:gpu|task) deadline exclude exclusive gpus(?:-per-[a-z]+)? gres
    licenses mail-(?:type|user) mem(?:-per-[cg]pu)? nice nodelist nodes ntasks(?:-per-[a-z]+)? partition qos reservation
    time(?:-min)? tmp""".split()
_COMMANDS = r"accounting_group\w* notification notify_user priority rank request_\w+ requirements".split()
_VALUE = r"""(?:"[^"]*"|'[^']*'|[^\s"'-][^\s"']*)"""
_OPTION = rf"(?:--(?:{'|'.join(_LONG_OPTIONS)})(?:[= ]{_VALUE})?|-[ACGMPRclmnpq] {_VALUE}|-W [\d:]+)"
_RESOURCE_DIRECTIVE = rf"{_OPTION}(?: +{_OPTION})*|(?i:{'|'.join(_COMMANDS)}) *=.*"
"""Matches a whole directive that asks for resources, a place or a notice, in any scheduler's words."""
_SOFTWARE = r"(?i)container|image|\benv"
"""Matches a resource that chooses the work's software, as a site may define one."""


def settings_that_shape_work(spec: JobSpec) -> Iterator[str]:
    """Yield each of the job's directives and other native values that may change its results, after its key."""
    for _, options in sorted(spec.native.items()):
        for key, values in sorted(options.items()):
            for value in values if isinstance(values, list | tuple) else [values]:
                is_resource = re.fullmatch(_RESOURCE_DIRECTIVE, value) if key == "directives" else key in _RESOURCE_KEYS
                if not is_resource or re.search(_SOFTWARE, str(value)):
                    yield f"{key} {value}"
