"""Measures hpctui and its peers on a testbed node of its own, and prints the figures of docs/performance.md."""

import argparse
import os
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path

from tests.benchmarks.bench import Bench
from tests.benchmarks.targets import MEASURES, ROWS, needed, table
from tests.support import node


def main():
    parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"{', '.join(ROWS)}; by default all")
    parser.add_argument("--node", type=Path, metavar="SSH_CONFIG", help="reconfigure, fill and keep this testbed node")
    options = parser.parse_args()
    if unknown := set(options.rows) - set(ROWS):
        parser.error(f"there is no row {min(unknown)}; choose from {', '.join(ROWS)}")
    if os.geteuid():
        parser.error("the testbed needs root")
    rows = options.rows or list(ROWS)

    figures, loads = {}, []
    testbed = nullcontext(node.Node(options.node)) if options.node else node.started()
    with testbed as started, tempfile.TemporaryDirectory() as folder:
        bench = Bench(started, Path(folder))
        bench.install()
        for name, (jobs, measure, *arguments) in MEASURES.items():
            if name in needed(rows):
                bench.fill(jobs)
                figures[name] = measure(bench, *arguments)
                loads.append(os.getloadavg()[0])
                shown = ", ".join(f"{key} {value:.4g}" for key, value in figures[name].items())
                print(f"{name}: {shown} (load {loads[-1]:.1f})", file=sys.stderr)
    print(table(rows, figures))
    print(f"\nLoad average after each measure: {min(loads):.1f} to {max(loads):.1f}, on {os.cpu_count()} cores.")


if __name__ == "__main__":
    main()
