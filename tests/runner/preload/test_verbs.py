"""libibverbs as a program sees it: verbs_probe.c, and Debian's ibverbs-utils."""
import re
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

from harness import IBTWIN, Run, execute, main, need

STAR = {"kind": "star", "hosts": 2}
IDEAL = {"version": 1, "fabric": {"topology": STAR}, "hca": "ideal"}
ROCE = {"version": 1, "fabric": {"kind": "roce", "topology": STAR}}


def probe(case: str, scenario: Any = None) -> Run:
    return execute(("h0", f"verbs_probe {case}"), scenario=scenario)


class Probes(unittest.TestCase):
    def test_calls_do_as_their_manuals_say(self) -> None:
        for scenario in (None, IDEAL, ROCE):
            for case in ("operations", "chain", "regions", "windows", "channels", "async_events",
                         "datagrams", "extended", "forks"):
                with self.subTest(case=case, scenario=scenario):
                    self.assertEqual(probe(case, scenario).ends("ok").findings("buffer_reused"), [])

    def test_multicast(self) -> None:
        for scenario in (None, ROCE):
            execute(("h0", "verbs_probe member"), ("h1", "verbs_probe speaker"),
                    scenario=scenario).ends("ok")

    def test_qps_end_with_their_process_but_after_its_last_ack(self) -> None:
        for scenario in (None, IDEAL):
            run = execute(("h0", "verbs_probe quitter"), ("h1", "verbs_probe forsaken"),
                          scenario=scenario).ends("ok")
            self.assertTrue(run.findings("peer_gone"))

    def test_each_unsupported_call_draws_one_warning(self) -> None:
        warnings = probe("refusals").ends("ok").findings("unsupported_call")
        self.assertEqual([re.findall(r"ibv_\w+", each) for each in warnings],
                         [["ibv_open_xrcd"], ["ibv_alloc_dm"], ["ibv_reg_mr"], ["ibv_query_ece"]])

    def test_dma_to_unmapped_memory_is_a_warning(self) -> None:
        self.assertEqual(len(probe("unmapped").ends("ok").findings("unmapped_memory")), 1)

    def test_hazards_are_found(self) -> None:
        run = probe("hazards").ends("ok")
        self.assertEqual(len(run.findings("buffer_reused")), 1)
        self.assertTrue(run.findings("unfenced_write"))

    def test_loops_end_by_clocks_counts_signals_and_threads(self) -> None:
        probe("idle_loops").ends("ok")

    def test_a_hang_names_its_call(self) -> None:
        for case, call in (("endless", "ibv_poll_cq"), ("endless_with_clock", "ibv_poll_cq"),
                           ("unacknowledged", "ibv_destroy_cq")):
            with self.subTest(case=case):
                waiter, = probe(case).ends("deadlock").summary["stall"]["waiters"]
                self.assertIn(call, waiter["waits_for"])


def fields(text: str) -> dict[str, str]:
    return dict(re.findall(r"^\s*(\w[^:\n]*):\t+(.*)$", text, re.M))


class Utilities(unittest.TestCase):
    def test_ibv_devinfo_agrees_with_show(self) -> None:
        need("ibv_devinfo")
        for scenario in (IDEAL, ROCE):
            run = execute(("h1", "ibv_devinfo -v"), scenario=scenario).ends("ok")
            with tempfile.TemporaryDirectory() as scratch:
                path = Path(scratch, "scenario.json")
                path.write_bytes(run.files["scenario.json"])
                shown = subprocess.check_output([IBTWIN, "show", "ibv_devinfo", path], text=True)
            expected = fields(shown[shown.index("hca_id:\th1"):]) | {"hca_id": "ibtwin0"}
            printed = fields(run.stdout("h1"))
            self.assertGreater(len(expected), 25)
            self.assertEqual({name: printed.get(name) for name in expected}, expected)

    def test_ping_pongs(self) -> None:
        for tool in ("rc", "uc", "ud", "srq"):
            need(f"ibv_{tool}_pingpong")
            for flags, scenario in (("", IDEAL), ("-e", None), ("-g 0", ROCE)):
                with self.subTest(tool=tool, flags=flags):
                    command = f"ibv_{tool}_pingpong -c -n 100 {flags}"
                    run = execute(("h0", command), ("h1", f"{command} h0"), scenario=scenario)
                    self.assertIn("100 iters", run.ends("ok").stdout("h1"))
                    self.assertNotIn("invalid data", run.stdout("h0"))


main()
