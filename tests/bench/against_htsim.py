#!/usr/bin/env python3
"""Prints the first table of results/performance.md: the same flows in ibtwin and in htsim.

Usage: HTSIM=path/to/htsim_roce tests/bench/against_htsim.py build/ibtwin [RADIX]...

Without HTSIM it times ibtwin alone. The radixes are 8, 16 and 32 unless given.
"""
import os
import random
import statistics
import sys
import tempfile
from pathlib import Path

from measure import Usage, measure, on_tree, run_command, summary_in

FLOW_BYTES = 2_000_000
HTSIM_OPTIONS = ("-tm flows.cm -strat ecmp_host -paths 1 -queue_type lossless_input "
                 "-linkspeed 100000 -mtu 4096 -q 1000 -end 20000 -o log.dat").split()


def permutation(hosts: int) -> list[tuple[int, int]]:
    order = random.Random(1).sample(range(hosts), hosts)
    return sorted(zip(order, order[1:] + order[:1]))


def run_htsim(program: str, flows: list[tuple[int, int]], folder: Path) -> Usage:
    lines = [f"Nodes {len(flows)}", f"Connections {len(flows)}"]
    lines += [f"{a}->{b} id {a + 1} start 0 size {FLOW_BYTES}" for a, b in flows]
    (folder / "flows.cm").write_text("\n".join(lines) + "\n")
    usage = measure([os.path.abspath(program), "-nodes", str(len(flows)), *HTSIM_OPTIONS], folder)
    if usage.output.count(" finished at ") != len(flows):
        sys.exit("htsim did not finish every flow")
    return usage


def median(runs: list[Usage]) -> Usage:
    return Usage(statistics.median(run.seconds for run in runs),
                 max(run.megabytes for run in runs), "")


def compare(program: str, htsim: str | None, radix: int, folder: Path) -> list[str]:
    flows = permutation(radix ** 3 // 4)
    traffic = {"pattern": "pairs", "pairs": [[f"h{a}", f"h{b}"] for a, b in flows],
               "size": FLOW_BYTES}
    command = run_command(program, on_tree(radix, traffic), folder, "--no-report")
    our_runs, their_runs = [], []
    for _ in range(9 if radix <= 8 else 3 if radix <= 16 else 1):
        our_runs.append(measure(command, folder))
        if htsim:
            their_runs.append(run_htsim(htsim, flows, folder))
    summary = summary_in(folder)
    if summary["traffic"]["t"]["bytes"] != len(flows) * FLOW_BYTES:
        sys.exit("ibtwin did not finish every flow")
    ours, hops = median(our_runs), summary["totals"]["hops"]
    cells = [f"{len(flows):,}", f"{hops:,}", f"{ours.seconds:.3g}", f"{ours.megabytes:,.0f}",
             f"{hops / ours.seconds / 1e6:.1f}"]
    if not htsim:
        return cells + ["-"] * 3
    theirs = median(their_runs)
    return cells + [f"{theirs.seconds:.3g}", f"{theirs.megabytes:,.0f}",
                    f"{theirs.seconds / ours.seconds:.1f}×"]


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    print("| Hosts | Hops | Seconds | MB | Million hops a second | htsim, seconds | htsim, MB "
          "| Faster by |\n" + "|---" * 8 + "|")
    for radix in map(int, sys.argv[2:] or (8, 16, 32)):
        with tempfile.TemporaryDirectory() as folder:
            cells = compare(sys.argv[1], os.environ.get("HTSIM"), radix, Path(folder))
        print("| " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
