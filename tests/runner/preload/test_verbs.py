"""libibverbs as a program sees it: verbs_probe.c, verbs_loops.c and ibv_devinfo."""
import re
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

from harness import IBTWIN, PROGRAMS, Run, execute, main, need

STAR = {"kind": "star", "hosts": 2}
IDEAL: dict[str, Any] = {"version": 1, "fabric": {"topology": STAR}, "hca": "ideal"}
ROCE: dict[str, Any] = {"version": 1, "fabric": {"kind": "roce", "topology": STAR}}


def probe(case: str, scenario: Any = None) -> Run:
    return execute(("h0", f"verbs_probe {case}"), scenario=scenario)


def loop(case: str, scenario: Any = None) -> Run:
    return execute(("h0", f"verbs_loops {case}"), scenario=scenario)


class Probes(unittest.TestCase):
    def test_calls_do_as_their_manuals_say(self) -> None:
        for scenario in (None, IDEAL, ROCE):
            for case in ("operations", "chain", "regions", "windows", "channels", "async_events",
                         "datagrams", "extended", "forks", "domains", "gids", "overwrites"):
                with self.subTest(case=case, scenario=scenario):
                    self.assertEqual(probe(case, scenario).ends("ok").findings("buffer_reused"), [])

    def test_a_static_rate_divides_the_rate_of_the_port(self) -> None:
        for scenario in (IDEAL, {**ROCE, "hca": "ideal"}):
            probe("static_rates", scenario).ends("ok")

    def test_path_bits_choose_among_the_lids_of_a_port(self) -> None:
        probe("further_lids", {**IDEAL, "fabric": {"topology": STAR, "sm": {"lmc": 2}}}).ends("ok")

    def test_a_batch_is_posted_whole_or_not_at_all(self) -> None:
        probe("batches").ends("ok")

    def test_threads_take_turns_at_a_batch_and_at_an_extended_poll(self) -> None:
        for scenario in (None, IDEAL):
            probe("sharers", scenario).ends("ok")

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

    def test_a_call_that_the_library_refuses_says_why(self) -> None:
        notes = probe("mistakes").ends("ok").findings("call_failed")
        for note, pattern in zip(notes, ("create_ah .*EINVAL.*port_num", "create_cq .*comp_vector",
                                         "wr_complete .*ENOMEM.*max_inline_data"), strict=True):
            self.assertRegex(note, pattern)

    def test_a_list_has_room_for_one_entry_at_least(self) -> None:
        probe("least_lists").ends("ok")

    def test_dma_to_unmapped_memory_is_a_warning(self) -> None:
        self.assertEqual(len(probe("unmapped").ends("ok").findings("unmapped_memory")), 1)

    def test_memory_outlives_the_first_thread(self) -> None:
        probe("survivors").ends("ok")

    def test_hazards_are_found(self) -> None:
        run = probe("hazards").ends("ok")
        self.assertEqual(len(run.findings("buffer_reused")), 1)
        self.assertTrue(run.findings("unfenced_write"))

    def test_loops_end_by_clocks_counts_signals_and_threads(self) -> None:
        loop("idle_loops").ends("ok")

    def test_threads_that_poll_together_let_time_pass(self) -> None:
        loop("company").ends("ok")

    def test_time_passes_in_loops_round_calls_that_do_not_block(self) -> None:
        loop("busy_loops", IDEAL).ends("ok")
        loop("late_room").ends("ok")
        cut = {"link_down": ["h0", "*"], "at": "5ms"}
        loop("port_watcher", {**IDEAL, "faults": [cut]}).ends("ok")

    def test_a_hang_names_its_call(self) -> None:
        for run, case, call in ((loop, "endless", "ibv_poll_cq"),
                                (loop, "endless_with_clock", "ibv_poll_cq"),
                                (loop, "endless_posts", "full queue (in ibv_post_send"),
                                (loop, "endless_posts_and_polls", "ibv_poll_cq"),
                                (probe, "unacknowledged", "ibv_destroy_cq")):
            with self.subTest(case=case):
                waiter, = run(case).ends("deadlock").summary["stall"]["waiters"]
                self.assertIn(call, waiter["waits_for"])


def fields(text: str) -> dict[str, str]:
    return dict(re.findall(r"^\s*(\w[^:\n]*):\t+(.*)$", text, re.M))


def defined(library: Path) -> set[str]:
    lines = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True).splitlines()
    return {line.split()[2].split("@")[0] for line in lines
            if " T " in line and "PRIVATE" not in line}


class Device(unittest.TestCase):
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

    def test_only_pure_helpers_are_left_to_the_real_library(self) -> None:
        need("nm", "ldd")
        linked = subprocess.check_output(["ldd", PROGRAMS / "verbs_probe"], text=True)
        real, = re.findall(r"=> (\S*libibverbs\S*)", linked)
        left = defined(Path(real)) - defined(IBTWIN.parent / "libibtwin_preload.so")
        pure = r".*_str|.*rate.*|ibv_copy_.*_kern|ibv_get_sysfs_path|ibv_register_driver"
        self.assertEqual([name for name in left if not re.fullmatch(pure, name)], [])


main()
