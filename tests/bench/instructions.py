#!/usr/bin/env python3
"""Counts instructions for each hop under valgrind, and fails above the limit.

Usage: tests/bench/instructions.py build/ibtwin [LIMIT]

The count is the difference between a long run and a short one, which leaves out the set-up.
"""
import re
import sys
import tempfile
from pathlib import Path

from measure import measure, on_tree, run_command, summary_in


def count(program: str, size: str, folder: Path) -> tuple[int, int]:
    scenario = on_tree(8, {"pattern": "permutation", "size": size})
    measure(["valgrind", "--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=counts",
             *run_command(program, scenario, folder, "--no-report")], folder)
    instructions = re.findall(r"^summary: (\d+)", (folder / "counts").read_text(), re.M)[0]
    return int(instructions), summary_in(folder)["totals"]["hops"]


def main() -> None:
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        short, long = (count(sys.argv[1], size, Path(folder)) for size in ("500kB", "2MB"))
    cost = (long[0] - short[0]) / (long[1] - short[1])
    print(f"{cost:.0f} instructions for each hop")
    if len(sys.argv) == 3 and cost > int(sys.argv[2]):
        sys.exit(f"that is above the limit of {sys.argv[2]}")


if __name__ == "__main__":
    main()
