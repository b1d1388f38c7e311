#!/usr/bin/env python3
"""Prints the scale table of results/performance.md: large runs, each below one a tenth its size.

Usage: tests/bench/scale.py build/ibtwin [TOPOLOGY]

TOPOLOGY is the output of ibnetdiscover on a real fabric. Without it, that case is left out.
Every run writes all its usual files, report.html included.
"""
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from measure import Json, measure, on_tree, run_command, summary_in

PERMUTATION = {"pattern": "permutation", "size": "500kB"}
EVERY_TRACE = "--trace=packets,pcap,ladder,perfetto"


@dataclass
class Run:
    title: str
    hosts: int
    scenario: Json
    options: tuple[str, ...] = ()


def on_part_of_tree(title: str, radix: int, hosts: int, traffic: Json, *options: str) -> Run:
    scenario = on_tree(radix, traffic)
    scenario["fabric"]["topology"]["hosts"] = hosts
    return Run(title, hosts, scenario, options)


def generated_cases() -> list[list[Run]]:
    def subnet(hosts: int) -> Run:
        return on_part_of_tree("Permutation, 500 kB, radix 54", 54, hosts, PERMUTATION)

    def all_to_all(hosts: int) -> Run:
        return on_part_of_tree("All-to-all, 4 KiB", 16, hosts,
                               {"pattern": "all_to_all", "size": "4KiB"})

    def all_reduce(ranks: int) -> Run:
        return on_part_of_tree("Ring all-reduce, 4 KiB a step", 16, ranks,
                               {"pattern": "allreduce", "algorithm": "ring", "size": 4096 * ranks})

    def traced(hosts: int) -> Run:
        return on_part_of_tree("Permutation, 500 kB, every trace", 16, hosts, PERMUTATION,
                               EVERY_TRACE)

    # The work of an all-to-all or a ring goes by the square of its hosts.
    return [[subnet(3937), subnet(39366)], [all_to_all(324), all_to_all(1024)],
            [all_reduce(324), all_reduce(1024)], [traced(102), traced(1024)]]


def real_case(program: str, topology: str) -> list[Run]:
    """The fabric cannot be cut down, so the smaller run uses a tenth of its hosts."""
    checked = subprocess.run([program, "check", topology, "--json"], stdout=subprocess.PIPE)
    if checked.returncode > 1:
        sys.exit(checked.returncode)
    hosts = json.loads(checked.stdout)["hosts"]
    fabric = {"topology": {"kind": "file", "path": os.path.abspath(topology)}}
    return [Run("Permutation, 500 kB, real fabric", used,
                {"fabric": fabric, "traffic": {"t": {**PERMUTATION, "hosts": used}}})
            for used in (max(hosts // 10, 2), hosts)]


def print_case(program: str, runs: list[Run]) -> None:
    earlier: tuple[float, ...] = ()
    for run in runs:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            usage = measure(run_command(program, run.scenario, folder, *run.options), folder)
            hops = summary_in(folder)["totals"]["hops"]
        figures = (hops, usage.seconds, usage.megabytes)
        growth = ", ".join(f"{now / before:.1f}×" for now, before in zip(figures, earlier))
        print(f"| {'' if earlier else run.title} | {run.hosts:,} | {hops:,} | {usage.seconds:.3g} "
              f"| {usage.system_seconds:.2f} | {usage.megabytes:,.0f} | {growth} |", flush=True)
        earlier = figures


def main() -> None:
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    program = os.path.abspath(sys.argv[1])
    cases = generated_cases() + [real_case(program, path) for path in sys.argv[2:]]
    print("| Case | Hosts | Hops | Seconds | Of those, in the kernel | MB "
          "| Growth of hops, time, memory |\n" + "|---" * 7 + "|")
    for runs in cases:
        print_case(program, runs)


if __name__ == "__main__":
    main()
