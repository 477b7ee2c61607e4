"""The lines that put a job's work in a container, or in a conda environment."""

from hpctui.model.run import Plan
from hpctui.model.shell import quote, quote_except
from hpctui.model.spec import JobSpec

IN_CONTAINER = '"${hpctui_container[@]}"'
"""The words that go before a program to run it in the job's container."""

# No tool's shell function is there in a job, and each tool knows only its own environments by name.
_ACTIVATE = """hpctui_activation=
for hpctui_tool in "${CONDA_EXE:-conda}" "${MAMBA_EXE:-micromamba}" mamba; do
    hpctui_activation=$("$hpctui_tool" shell.posix activate "$hpctui_conda" 2>/dev/null) && break
    hpctui_activation=$("$hpctui_tool" shell activate -s bash "$hpctui_conda" 2>/dev/null) && break
done || true
set +e; eval "$hpctui_activation"; set -e
[[ -d ${CONDA_PREFIX-/none}/conda-meta ]] ||
    { echo "hpctui: neither conda, mamba nor micromamba has the environment $hpctui_conda" >&2; exit 1; }"""
_NOTE_PACKAGES = (
    '[[ ${hpctui_made-} ]] && hpctui_stamps "$CONDA_PREFIX"/{conda-meta,lib/python*/site-packages/.} >>"$hpctui_made"'
)


def conda_lines(spec: JobSpec) -> list[str]:
    """Return the lines that activate the job's environment, and note its packages in the record of its results."""
    if not (name := spec.conda_environment):
        return []
    place = _from_workdir(name, spec) if "/" in name else quote_except(name, spec.variable_names)
    # A tool that finds the login's environment active would take it for the job's, and print nothing.
    return [
        f"hpctui_conda={place} CONDA_SHLVL=0; unset CONDA_PREFIX",
        _ACTIVATE,
        *[_NOTE_PACKAGES] * bool(spec.creates),
    ]


def container_lines(plan: Plan, spec: JobSpec) -> list[str]:
    """Return the lines that set the words of `IN_CONTAINER`: with the workdir, what is shared, and the job's GPUs."""
    if not (image := spec.image):
        return []
    binds = ['"$hpctui_workdir"', '"$PWD"']
    binds += (f'"${{hpctui_workdir%/*}}"/{quote(path)}' for path in plan.workflow.share if plan.own_folder)
    gpus = ["$([[ -e /dev/kfd ]] && echo --rocm || echo --nv)"] * bool(spec.gpus and spec.gpus.number)
    place = quote_except(image, spec.variable_names) if "://" in image else _from_workdir(image, spec)
    options = " ".join([*gpus, *(f"--bind {each}" for each in binds), '--pwd "$PWD"', place])
    return [
        "hpctui_tool=$(type -P apptainer || type -P singularity) ||",
        "    { echo 'hpctui: there is no apptainer or singularity here; load it with `modules`' >&2; exit 1; }",
        f'hpctui_container=("$hpctui_tool" exec {options})',
    ]


def _from_workdir(path: str, spec: JobSpec) -> str:
    """The shell word for a path that is relative to the workdir, unless it, or a parameter in it, is absolute."""
    word = quote_except(path, spec.variable_names)
    return word if path.startswith("/") else f'"$([[ {word} == /* ]] || echo "$hpctui_workdir/")"{word}'
