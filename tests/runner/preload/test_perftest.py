"""Debian's perftest. With PERFTEST_TABLE set, it checks and prints the whole table of
docs/exec-verbs.md.
"""
import os
import re
import unittest
from typing import Any

from harness import execute, main, need

TOOLS = [f"ib_{op}_{kind}" for kind in ("lat", "bw") for op in ("send", "write", "read", "atomic")]
SIZES = [2, 256, 4096, 1 << 20]


def star(hca: str, **more: Any) -> Any:
    return {"version": 1, "fabric": {"topology": {"kind": "star", "hosts": 2}}, "hca": hca, **more}


def rows(tool: str, flags: str, scenario: Any = None) -> list[list[float]]:
    """The lines of the client's table."""
    need(tool)
    command = f"{tool} -F {flags}" + (" --report_gbits" if tool.endswith("bw") else "")
    run = execute(("h0", command), ("h1", f"{command} h0"), scenario=scenario).ends("ok")
    assert not run.findings("unsupported_call") + run.findings("read_depth_mismatch"), run.shown
    lines = re.findall(r"^ *\d+ +\d+ +[\d.]+\s.*", run.stdout("h1"), re.M)
    return [[float(word) for word in line.split()] for line in lines]


def pattern(tool: str, hca: str, size: int, count: int) -> Any:
    entry = {"pattern": "perftest", "test": tool, "pairs": [["h1", "h0"]], "size": size,
             "count": count}
    run = execute(("h0", "true"), scenario=star(hca, traffic={"t": entry})).ends("ok")
    return run.summary["traffic"]["t"]


def measure(tool: str, hca: str, size: int) -> tuple[float, float]:
    """By the real tool and by the pattern, in us or Gb/s."""
    is_latency = tool.endswith("lat")
    count = 20 if is_latency else 200 if size > 65536 else 1000
    row, = rows(tool, f"-n {count}" + ("" if "atomic" in tool else f" -s {size}"), star(hca))
    ours = pattern(tool, hca, size, count)
    if is_latency:
        return row[4], ours["latency_ns"]["p50"] / 1000
    # One of the two rates has enough digits.
    return row[3] if size > 256 else row[4] * size * 8 / 1000, ours["gbps"]


class Perftest(unittest.TestCase):
    def test_it_agrees_with_the_pattern(self) -> None:
        is_whole = "PERFTEST_TABLE" in os.environ
        for number, tool in enumerate(TOOLS):
            sizes = SIZES if is_whole else [SIZES[number % len(SIZES)]]
            for size in [8] if "atomic" in tool else sizes:
                cells = []
                for hca in ("ideal", "connectx-5") if is_whole else ("connectx-5",):
                    real, own = measure(tool, hca, size)
                    cells.append(f"{real:.2f} | {own:.2f}")
                    with self.subTest(tool=tool, size=size, hca=hca):
                        self.assertAlmostEqual(real / own, 1, delta=0.05)
                if is_whole:
                    print(f"| `{tool}` | {size:,} | {' | '.join(cells)} |", flush=True)

    def test_its_options_work(self) -> None:
        for tool, flags in (("ib_read_bw", "-R -b"), ("ib_send_lat", "-R -e"),
                            ("ib_write_bw", "-c UC -l 8 --use_old_post_send"),
                            ("ib_send_bw", "-c UD -e"), ("ib_send_bw", "--use-srq -q 2"),
                            ("ib_atomic_bw", "-A CMP_AND_SWAP")):
            with self.subTest(tool=tool, flags=flags):
                row, = rows(tool, f"{flags} -n 200")
                self.assertGreater(row[4], 0)

    def test_a_static_rate_holds_it_back(self) -> None:
        row, = rows("ib_write_bw", "-n 100 --rate_limit 25 --rate_limit_type HW", star("ideal"))
        self.assertAlmostEqual(row[3], 25, delta=1)

    def test_every_tool_runs_for_a_duration(self) -> None:
        """perftest takes several QPs only for bandwidth. Each has one request on its way."""
        slow = star("ideal")
        slow["fabric"]["link"] = {"delay": "2ms"}
        round_trip_us = 4 * 2000
        for tool in TOOLS:
            with self.subTest(tool=tool):
                if tool.endswith("lat"):
                    row, = rows(tool, "-D 1", slow)
                    trips = 0.5 if tool in ("ib_send_lat", "ib_write_lat") else 1
                    self.assertAlmostEqual(row[2] / round_trip_us / trips, 1, delta=0.02)
                else:
                    size = "" if "atomic" in tool else " -s 64"
                    row, = rows(tool, f"-D 1 -q 3 -t 1 -Q 1{size}", slow)
                    self.assertAlmostEqual(row[4] * round_trip_us / 3, 1, delta=0.02)


main()
