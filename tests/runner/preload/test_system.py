"""Time, threads, signals and children of real processes. The programs check their own times."""
import os
import shlex
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from harness import SKIPPED, execute, main, need

PAIR = {"fabric": {"topology": {"kind": "star", "hosts": 2}}}
PYTHON = "/usr/bin/python3"

THREADS_IN_PYTHON = """
import multiprocessing, queue, subprocess, threading, time
def work(results, delay):
    time.sleep(delay)
    results.put(delay)
for kind, results in ((threading.Thread, queue.Queue()),
                      (multiprocessing.Process, multiprocessing.Queue())):
    workers = [kind(target=work, args=(results, delay)) for delay in (0.3, 0.1, 0.2)]
    for each in workers: each.start()
    print([results.get(timeout=5) for _ in workers], f"{time.monotonic():.2f}")
    for each in workers: each.join()
print(threading.Event().wait(1), f"{time.monotonic():.2f}")
print(subprocess.check_output(["date", "+%s"], text=True), end="")
"""


class Programs(unittest.TestCase):
    def pass_all(self, program: str, cases: str) -> None:
        for case in cases.split():
            with self.subTest(case):
                run = execute(("h0", f"{program} {case}")).ends("ok")
                self.assertEqual(run.stdout("h0"), "passed\n")

    def test_clocks(self) -> None:
        self.pass_all("timing", "sleeps cycles watches_clock")

    def test_signals(self) -> None:
        self.pass_all("timing", "alarm_meets_loop alarm_cuts_sleep restarts masks "
                                "alarm_meets_barrier")

    def test_threads(self) -> None:
        self.pass_all("threading", "locks conditions cancels no_starving futexes leaves_others "
                                   "first_ends_first")

    def test_spinning(self) -> None:
        self.pass_all("threading", "spins counts_in_memory")

    def test_children(self) -> None:
        need("hostname")
        self.pass_all("forking", "waits kills watches_for_ends shares_memory runs_programs")

    def test_the_time_limit_ends_a_loop_that_reads_the_clock(self) -> None:
        execute(("h0", "timing watches_for_ever"),
                scenario={**PAIR, "time_limit": "2s"}).ends("time_limit")

    def test_a_fault_reaches_the_programs_handler_or_is_a_crash(self) -> None:
        run = execute(("h0", "timing own_handlers")).ends("error")
        self.assertEqual(run.stdout("h0"), "counted\n")
        self.assertIn("status 11", run.findings("process_failed")[0])
        for case in ("crashes", "overflows_stack"):
            run = execute(("h0", f"timing {case}")).ends("error")
            self.assertIn("SIGSEGV", run.findings("process_crashed")[0])

    def test_a_long_write_is_not_cut_short(self) -> None:
        run = execute(("h0", "timing writes_at_once"), options=["--quiet"]).ends("ok")
        self.assertEqual(len(run.stdout("h0")), 2**22 + len("passed\n"))

    def test_a_call_that_the_machine_denies_is_named_or_done_without(self) -> None:
        for call, words in (("prctl", "PR_SET_TSC"), ("timer_create", "cannot be parked"),
                            ("personality", "addresses random"), ("seccomp", "passed")):
            # The simulator's own leak check, if it has one, needs prctl.
            run = execute(("h0", "timing sleeps"), ("h1", "timing sleeps"),
                          wrapper=["denying", call], variables={"LSAN_OPTIONS": "detect_leaks=0"})
            if run.status == SKIPPED:
                self.skipTest("SKIPPED: there is no seccomp")
            self.assertIn(words, run.ends("ok").shown + run.errors)
            self.assertEqual(len(run.findings("machine_denies")), call in ("prctl", "timer_create"))

    def test_chance_follows_the_seed(self) -> None:
        first, again, other = (
            execute(("h1", "timing chance"), scenario={**PAIR, "hosts": {"h1": {"cores": 5}}},
                    options=["--seed", seed]).ends("ok").stdout("h1").split() for seed in "112")
        self.assertEqual(first[:2], ["h1", "5"])
        self.assertEqual(first, again)
        self.assertEqual(len({*first[3:6], *other[3:6]}), 6)

    def test_a_busy_machine_changes_nothing(self) -> None:
        calm = execute(("h0", "threading takes_turns")).ends("ok")
        self.assertEqual([line[0] for line in calm.stdout("h0").splitlines()], [*"01" * 50, "p"])
        loads = [subprocess.Popen([sys.executable, "-c", "for _ in range(10**9): pass"])
                 for _ in range(min(4, os.cpu_count() or 1))]
        try:
            for _ in range(3):
                self.assertEqual(execute(("h0", "threading takes_turns")).files, calm.files)
        finally:
            for load in loads:
                load.kill()
                load.wait()


class Compilers(unittest.TestCase):
    def build(self, compiler: str, name: str, *options: str) -> str:
        need(compiler)
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        source, program = Path(__file__).resolve().with_name(f"{name}.c"), f"{scratch.name}/{name}"
        done = subprocess.run([compiler, "-w", "-D_GNU_SOURCE", f"-I{source.parents[3]}", source,
                               *options, "-pthread", "-libverbs", "-o", program],
                              capture_output=True, text=True, check=False)
        if "libasan" in done.stderr:
            self.skipTest("SKIPPED: there is no libasan")
        self.assertEqual(done.returncode, 0, done.stderr)
        return program

    def test_every_way_to_spin_ends_when_the_write_lands(self) -> None:
        for compiler, *options in ([each, *level.split()] for each in ("gcc", "clang")
                                   for level in ("-O0", "-O2", "-O3 -march=native")):
            with self.subTest(compiler=compiler, options=options):
                program = self.build(compiler, "spinning", *options)
                for case in ("on_byte on_atomic exchanges pauses fences calls on_both on_memcmp "
                             "on_strcmp on_strlen on_bit naps yields has_timeout "
                             "computes_in_vectors").split():
                    run = execute(("h0", f"{program} {case}"))
                    self.assertEqual(run.verdict, "ok", f"{case}: {run.shown}{run.errors}")
                run = execute(("h0", f"{program} counts"), options=["--watchdog", "1"])
                self.assertIn("h0:spinning", run.findings("thread_never_yields")[0])

    def test_address_sanitizer_works_shared_or_linked_in(self) -> None:
        for options in (["-fsanitize=address"], ["-fsanitize=address", "-static-libasan"]):
            with self.subTest(options=options):
                program = self.build("gcc", "timing", *options)
                execute(("h0", f"ASAN_OPTIONS=detect_leaks=0 {program} restarts")).ends("ok")
                run = execute(("h0", f"{program} overflows_heap")).ends("error")
                self.assertIn("heap-buffer-overflow", run.stderr("h0"))


class Hangs(unittest.TestCase):
    def test_what_nothing_can_release_is_a_deadlock(self) -> None:
        for case, words in (("spins_for_ever", "spinning on memory"),
                            ("locks_twice", "pthread_mutex_lock")):
            run = execute(("h0", f"threading {case}")).ends("deadlock")
            self.assertIn(words, run.summary["stall"]["waiters"][0]["waits_for"])

    def test_the_watchdog_names_a_thread_that_keeps_its_turn(self) -> None:
        for case, verdict, code in (("counts_for_ever", "livelock", "thread_never_yields"),
                                    ("blocks_outside", "error", "blocked_outside_simulation")):
            run = execute(("h0", f"threading {case}"), options=["--watchdog", "1"]).ends(verdict)
            self.assertIn("h0:threading", run.findings(code)[0])

    def test_the_watchdog_takes_seconds_or_off(self) -> None:
        execute(("h0", "timing sleeps"), options=["--watchdog", "off"]).ends("ok")
        run = execute(("h0", "timing sleeps"), options=["--watchdog", "soon"])
        self.assertEqual(run.status, 2)
        self.assertIn("--watchdog", run.errors)


class Tools(unittest.TestCase):
    def test_shell_tools(self) -> None:
        need("timeout", "taskset")
        script = ("sleep 2 & sleep 1 && date +%s; wait; timeout 3 sleep 9; echo $?; "
                  "taskset -c 1 date +%s | cat; grep -m1 MHz /proc/cpuinfo")
        run = execute(("h0", f"sh -c {shlex.quote(script)}")).ends("ok")
        self.assertEqual(run.stdout("h0").split(),
                         ["1704067201", "124", "1704067205", "cpu", "MHz", ":", "2500.000"])

    def test_stdio_on_a_pipe_wakes_at_once(self) -> None:
        need("awk", "sed")
        script = ("awk 'BEGIN { system(\"sleep 1\"); print; fflush(); system(\"sleep 5\") }' | "
                  "{ sed -u 1q; date +%s; }")
        run = execute(("h0", f"sh -c {shlex.quote(script)}")).ends("ok")
        self.assertEqual(run.stdout("h0").split(), ["1704067201"])

    def test_perftest_sees_one_busy_core_of_four(self) -> None:
        need("ib_write_lat")
        far = {"fabric": {"topology": PAIR["fabric"]["topology"], "link": {"length": "200km"}},
               "hosts": {"h1": {"cores": 4}}}
        command = "ib_write_lat -D 4 -f 1 --cpu_util"
        run = execute(("h0", command), ("h1", f"{command} h0"), scenario=far).ends("ok")
        self.assertEqual(run.stderr("h1"), "")
        self.assertAlmostEqual(float(run.stdout("h1").splitlines()[-2].split()[-1]), 25, delta=0.3)

    def test_python(self) -> None:
        need(PYTHON)
        run = execute(("h0", f"{PYTHON} -c {shlex.quote(THREADS_IN_PYTHON)}")).ends("ok")
        self.assertEqual(run.stdout("h0").splitlines(), [
            "[0.1, 0.2, 0.3] 0.30", "[0.1, 0.2, 0.3] 0.60", "False 1.60", "1704067201"])


main()
