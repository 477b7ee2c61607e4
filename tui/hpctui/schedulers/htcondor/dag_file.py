"""The nodes and edges of a user's DAG file. DAGMan reads all else in it, and says what is wrong with it."""

import posixpath
import re
from collections.abc import Iterator, Mapping

from msgspec import Struct

from hpctui.model.shell import Command, Exchange, quote

_NODE = re.compile(r"(?im)^[ \t]*(JOB|(?-i:NODE)|SPLICE|FINAL|SUBDAG|INCLUDE)[ \t]+[^\s:=]+")
_FIRST_WORDS = re.compile(
    r"(?i)(?:\s*#.*)*+\s*(JOB|NODE|SPLICE|FINAL|SUBDAG|SERVICE|PROVISIONER|INCLUDE|CONFIG|DOT|ENV|NODE_STATUS_FILE"
    r"|JOBSTATE_LOG|SET_JOB_ATTR|SUBMIT[-_]DESCRIPTION|MAXJOBS|RETRY|VARS|SCRIPT|PRIORITY|CATEGORY|REJECT)[ \t]+[^\s:=]"
)
_DESCRIPTION = re.compile(r"(?ms)[ \t](?:\{[ \t]*$.*?^[ \t]*\}|@=(\w+)[ \t]*$.*?^[ \t]*@\1)")
_DEEPEST = 30
"""Files that include each other would never end."""


class Graph(Struct):
    """A DAG's nodes, each with its parents. Those of a splice are named `SPLICE+NODE`, as DAGMan names them."""

    parents: dict[str, list[str]] = {}
    final: str = ""
    """The node that runs last, however the others end."""
    status_file: str = ""
    pins: dict[tuple[str, str], list[str]] = {}
    unread: set[str] = set()
    """The files that it includes or splices, and that were not at hand."""

    def ends(self, *, last: bool) -> list[str]:
        """Return the nodes that have no children, or else those that have no parents."""
        inner = {each for own in self.parents.values() for each in own}
        return [name for name, own in self.parents.items() if not (name in inner if last else own)]


def is_dag(text: str) -> bool:
    """Whether a file's text begins as that of a DAG file does, and names a node."""
    return not text.startswith("#!") and bool(_FIRST_WORDS.match(text) and _NODE.search(text))


def parse(text: str, files: Mapping[str, str] = {}, folder: str = "", depth: int = 0) -> Graph:
    """Return the graph of a DAG file. `files` has the text of the others by path; a missing splice is one node."""
    graph, splices, links = Graph(), dict[str, Graph](), list[tuple[list[str], list[str]]]()
    for keyword, rest in _statements(text, files, folder, graph, depth):
        upper = [word.upper() for word in rest]
        match keyword, rest:
            case ("JOB" | "NODE", [name, *_]) | ("SUBDAG", [_, name, *_]):
                graph.parents[name] = []
            case "FINAL", [graph_final, *_]:
                graph.final = graph_final
            case "NODE_STATUS_FILE", [path, *_]:
                graph.status_file = graph.status_file or path
            case "SPLICE", [name, path, *more] if depth < _DEEPEST:
                inside = posixpath.join(folder, *more[1:2])
                splices[name] = _spliced(graph, name, posixpath.join(inside, path), files, inside, depth)
            case "PARENT", _ if "CHILD" in upper:
                links.append((rest[: upper.index("CHILD")], rest[upper.index("CHILD") + 1 :]))
            case "PIN_IN" | "PIN_OUT", [name, number]:
                graph.pins.setdefault((keyword, number), []).append(name)
            case "CONNECT", [above, below] if {above, below} <= splices.keys():
                for (side, number), names in splices[above].pins.items():
                    children = splices[below].pins.get(("PIN_IN", number), []) if side == "PIN_OUT" else []
                    links.append(([f"{above}+{name}" for name in names], [f"{below}+{name}" for name in children]))

    def nodes(names: list[str], *, last: bool) -> list[str]:
        inner = {name: [f"{name}+{each}" for each in splices[name].ends(last=last)] for name in splices.keys() & names}
        return [each for name in names for each in inner.get(name) or [name] if each in graph.parents]

    for parents, children in links:
        found = nodes(parents, last=True)
        for child in nodes(children, last=False):
            graph.parents[child] = list(dict.fromkeys([*graph.parents[child], *found]))
    return graph


def _spliced(graph: Graph, name: str, path: str, files: Mapping[str, str], folder: str, depth: int) -> Graph:
    """Add a splice's nodes to the graph, and return its own graph."""
    inner = parse(files.get(path, ""), files, folder, depth + 1)
    graph.unread |= inner.unread | ({path} - files.keys())
    graph.parents |= {f"{name}+{node}": [f"{name}+{each}" for each in own] for node, own in inner.parents.items()}
    graph.parents |= {} if path in files else {name: []}
    return inner


def _statements(
    text: str, files: Mapping[str, str], folder: str, graph: Graph, depth: int
) -> Iterator[tuple[str, list[str]]]:
    """Yield the keyword and the other words of each statement, with those of included files in their place."""
    for line in _DESCRIPTION.sub(" inline", text.replace("\r\n", "\n")).replace("\\\n", "").split("\n"):
        keyword, *rest = line.split() or [""]
        if keyword.upper() == "INCLUDE" and rest and depth < _DEEPEST:
            graph.unread |= {path := posixpath.join(folder, " ".join(rest))} - files.keys()
            yield from _statements(files.get(path, ""), files, folder, graph, depth + 1)
        else:
            yield keyword.upper(), rest


def read(text: str, enter: str) -> Exchange[Graph]:
    """Return a DAG's graph, with the files that it names read on the cluster, after the shell command `enter`.

    One that is not there counts as empty.
    """
    files: dict[str, str] = {}
    while unread := sorted((graph := parse(text, files)).unread):
        script = "\n".join([enter, *(f"cat -- {quote(path)}; printf '\\0'" for path in unread)])
        texts = (yield Command(script, label=f"read {unread[0]}")).text.split("\0")
        files |= dict.fromkeys(unread, "") | dict(zip(unread, texts, strict=False))
    return graph
