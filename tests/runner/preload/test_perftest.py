"""Debian's perftest. With PERFTEST_TABLE set, it prints the table of docs/exec-verbs.md."""
import os
import re
import unittest
from typing import Any

from harness import execute, main, need

TOOLS = [f"ib_{op}_{kind}" for kind in ("lat", "bw") for op in ("send", "write", "read", "atomic")]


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


class Perftest(unittest.TestCase):
    def test_it_agrees_with_the_pattern(self) -> None:
        table = []
        for tool in TOOLS:
            is_latency = tool.endswith("lat")
            count = 50 if is_latency else 1000
            for size in (8,) if "atomic" in tool else (8, 65536):
                cells = []
                for hca in ("ideal", "connectx-5"):
                    flags = f"-n {count}" + ("" if "atomic" in tool else f" -s {size}")
                    row, = rows(tool, flags, star(hca))
                    ours = pattern(tool, hca, size, count)
                    # The rate of messages has more digits than that of bits.
                    real = row[4] if is_latency else row[4] * size * 8 / 1000
                    own = ours["latency_ns"]["p50"] / 1000 if is_latency else ours["gbps"]
                    cells.append(f"{real:.2f} | {own:.2f}")
                    with self.subTest(tool=tool, size=size, hca=hca):
                        self.assertAlmostEqual(real / own, 1, delta=0.05)
                table.append(f"| `{tool}` | {size:,} | {' | '.join(cells)} |")
        if "PERFTEST_TABLE" in os.environ:
            print("", *table, sep="\n")

    def test_its_options_work(self) -> None:
        for tool, flags in (("ib_write_bw", "-q 4 -n 100"), ("ib_read_bw", "-b -n 100"),
                            ("ib_send_bw", "-e -n 200"), ("ib_send_lat", "-e -n 100"),
                            ("ib_write_lat", "-c UC -n 100"), ("ib_send_bw", "-c UD -n 200"),
                            ("ib_send_bw", "--use-srq -q 2 -n 200"), ("ib_write_bw", "-l 8 -n 160"),
                            ("ib_atomic_bw", "-A CMP_AND_SWAP -n 200"),
                            ("ib_read_bw", "-R -n 100"), ("ib_send_lat", "-R -n 100"),
                            ("ib_write_bw", "--use_old_post_send -n 100")):
            with self.subTest(tool=tool, flags=flags):
                row, = rows(tool, flags)
                self.assertGreater(row[4], 0)

    def test_a_duration_is_virtual(self) -> None:
        slow = star("ideal")
        slow["fabric"]["link"] = {"delay": "100us"}
        row, = rows("ib_read_lat", "-D 2", slow)
        self.assertAlmostEqual(row[2], 400, delta=4)  # four crossings of a cable


main()
