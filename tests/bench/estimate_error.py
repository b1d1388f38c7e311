#!/usr/bin/env python3
"""Prints the tables in docs/estimates.md: `ibtwin estimate` against `ibtwin run`.

Usage: tests/bench/estimate_error.py build/ibtwin
"""
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

Json = dict[str, Any]

PAIR: Json = {"pattern": "pairs", "pairs": [["h0", "h1"]]}
BULK: Json = {"size": "256KiB", "count": 16}


def star(hosts: int) -> Json:
    return {"kind": "star", "hosts": hosts}


def tree(oversubscription: int = 1) -> Json:
    return {"kind": "fat_tree", "radix": 8, "levels": 2, "oversubscription": oversubscription}


def case(topology: Json, entry: Json, hca: str = "ideal", fabric: Json | None = None,
         beside: Json | None = None) -> Json:
    """A scenario whose entry `t` is the one compared."""
    traffic = {"t": entry, **({"other": beside} if beside else {})}
    return {"fabric": {"topology": topology, **(fabric or {})}, "hca": hca, "traffic": traffic}


PERMUTATION: Json = {"pattern": "permutation", **BULK}
INCAST: Json = {"pattern": "incast", "to": "h0", **BULK}
STORAGE: Json = {"pattern": "storage", "op": "read", "servers": "h[0-3]", "size": "128KiB",
                 "count": 8}
RING: Json = {"pattern": "allreduce", "size": "4MiB", "placement": "random"}
CASES: dict[str, Json] = {
    "One flow": case(star(2), PAIR | BULK),
    "One flow of 64 bytes, depth 4": case(star(2), PAIR | {"size": 64, "count": 2000, "depth": 4}),
    "Reads of 4 KiB, two at a time, over 100 m": case(
        star(2), PAIR | {"op": "read", "size": 4096, "count": 500,
                         "connection": {"max_rd_atomic": 2}}, fabric={"link": {"length": "100m"}}),
    "One flow over 10 km": case(star(2), PAIR | {"size": "1MiB", "count": 32},
                                fabric={"link": {"length": "10km"}}),
    "Incast of 7 on one switch": case(star(8), INCAST),
    "Incast of 31 on a tree": case(tree(), INCAST),
    "Shift on a 3:1 tree": case(tree(3), {"pattern": "shift", "by": 6, **BULK}),
    "Permutation on a tree": case(tree(), PERMUTATION),
    "Permutation on a 3:1 tree": case(tree(3), PERMUTATION),
    "Permutation on a 4 × 4 torus": case(
        {"kind": "torus", "dimensions": [4, 4], "hosts_per_switch": 2}, PERMUTATION),
    "Shift by one group on a dragonfly of three": case(
        {"kind": "dragonfly", "groups": 3, "switches_per_group": 2, "hosts_per_switch": 4,
         "global_links": 1}, {"pattern": "shift", "by": 8, **BULK}),
    "All-to-all on a tree": case(tree(), {"pattern": "all_to_all", "size": "128KiB", "count": 1}),
    "Uniform at load 0.5": case(tree(), {"pattern": "uniform", "load": 0.5, "size": 4096,
                                         "duration": "500us"}),
    "Uniform at load 0.9 on a 3:1 tree": case(tree(3), {"pattern": "uniform", "load": 0.9,
                                                        "size": 4096, "duration": "300us"}),
    "`ib_write_bw` of 8 bytes, `connectx-5`": case(
        star(2), PAIR | {"pattern": "perftest", "test": "ib_write_bw", "size": 8}, "connectx-5"),
    "`ib_send_lat` of 64 KiB, `connectx-5`": case(
        star(2), PAIR | {"pattern": "perftest", "test": "ib_send_lat", "size": "64KiB"},
        "connectx-5"),
    "Small Sends from 7 hosts to one, `connectx-5`": case(
        star(8), INCAST | {"op": "send", "size": 8, "count": 5000}, "connectx-5"),
    "`rpc` of 7 clients, served in 1 µs, `connectx-5`": case(
        star(8), {"pattern": "rpc", "servers": "h0", "size": 64, "reply_size": 64, "count": 1000,
                  "service_time": "1us"}, "connectx-5"),
    "`storage` reads on a 3:1 tree": case(tree(3), STORAGE),
    "Ring all-reduce of 4 MiB, placed at random on a 3:1 tree": case(tree(3), RING),
    "Tree all-reduce of 4 MiB, `connectx-5`": case(
        tree(), {"pattern": "allreduce", "algorithm": "tree", "size": "4MiB"}, "connectx-5"),
    "Recursive-doubling all-reduce of 1 KiB": case(
        tree(), {"pattern": "allreduce", "algorithm": "recursive_doubling", "size": "1KiB"}),
    "That ring beside that storage": case(tree(3), RING, beside=STORAGE | {
        "count": 10000, "background": True}),
    "A 64-byte probe of depth 1 beside an incast": case(
        star(8), {"pattern": "pairs", "pairs": [["h1", "h0"]], "size": 64, "depth": 1,
                  "count": 100},
        beside=INCAST | {"hosts": "h[2-7]", "count": 10000, "background": True}),
    "Permutation with adaptive routing": case(tree(), PERMUTATION,
                                              fabric={"adaptive_routing": True}),
    "A victim of an incast": case(
        tree(), {"pattern": "pairs", "pairs": [["h4", "h1"]], **BULK},
        beside=INCAST | {"hosts": [f"h{i}" for i in range(4, 12)], "background": True}),
}
STUDY = Path(__file__).resolve().parents[2] / "scenarios/sizing/training-and-storage.json"
LARGE_TREE: Json = {"kind": "fat_tree", "radix": 32, "levels": 3}
LARGE_CASES: dict[str, tuple[int, Json]] = {
    "Permutation of 8,192 hosts": (8192, case(LARGE_TREE, PERMUTATION)),
    "Ring all-reduce of 8,192 hosts": (8192, case(LARGE_TREE, RING)),
    "All-to-all of 512 hosts": (512 * 511, case(LARGE_TREE | {"levels": 2},
                                                {"pattern": "all_to_all"})),
}


def traffic_of(program: str, *words: str) -> Json:
    done = subprocess.run([program, *words, "--json"], stdout=subprocess.PIPE, check=True)
    traffic: Json = json.loads(done.stdout)["traffic"]
    return traffic


def error(got: float, want: float) -> str:
    return f"{round(100 * (got / want - 1), 1) + 0:+.1f}%"


def row(name: str, run: Json, estimate: Json) -> str:
    flows = "-"
    if "flow_gbps" in estimate:
        flows = error(estimate["flow_gbps"]["mean"], run["flow_gbps"]["mean"])
    limits = dict.fromkeys(f"`{entry.get('limit')}`" for entry in (run, estimate))
    return (f"| {name} | {run['gbps']:.5g} | {error(estimate['gbps'], run['gbps'])} | {flows} "
            f"| {', '.join(limits)} |")


def compare(program: str, path: Path, out: Path, rows: dict[str, str]) -> None:
    """`rows` has the name of a row for each entry to compare."""
    run = traffic_of(program, "run", str(path), "--out", str(out))
    estimate = traffic_of(program, "estimate", str(path))
    for entry, name in rows.items():
        print(row(name, run[entry], estimate[entry]), flush=True)


def print_times(program: str, path: Path) -> None:
    print("\n| Estimate | Flows | Processor time |\n|---|--:|--:|")
    for name, (flows, scenario) in LARGE_CASES.items():
        path.write_text(json.dumps(scenario))
        before = os.times()
        traffic_of(program, "estimate", str(path), "--quiet")
        after = os.times()
        seconds = (after.children_user + after.children_system
                   - before.children_user - before.children_system)
        print(f"| {name} | {flows:,} | {seconds:.2f} s |", flush=True)


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    print("| Scenario | `gbps` of the run | Error of `gbps` | Error of the mean flow "
          "| `limit`: run, estimate |\n|---|--:|--:|--:|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "scenario.json")
        for name, scenario in CASES.items():
            path.write_text(json.dumps(scenario))
            compare(sys.argv[1], path, Path(folder, "run"), {"t": name})
        compare(sys.argv[1], STUDY, Path(folder, "run"),
                {name: f"`{name}` of [the NDR study](sizing.md)"
                 for name in ("allreduce", "storage", "probe")})
        print_times(sys.argv[1], path)


if __name__ == "__main__":
    main()
