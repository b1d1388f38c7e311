"""Commands, their output, their verdicts and their end."""
import json
import os
import shutil
import signal
import struct
import subprocess
import tempfile
import time
import unittest
from pathlib import Path
from typing import Any

from harness import ENVIRONMENT, PROGRAMS, command_words, execute, main

PAIR = {"fabric": {"topology": {"kind": "star", "hosts": 2}}}
MAILBOX = (("h0", "mailbox"), ("h1", "mailbox h0"))


def waiters(summary: Any) -> dict[str, str]:
    return {each["who"]: each["waits_for"] for each in summary["stall"]["waiters"]}


class Commands(unittest.TestCase):
    def refused(self, words: str, *commands: tuple[str, str],
                options: tuple[str, ...] = ()) -> None:
        run = execute(*commands, options=options)
        self.assertEqual((run.status, run.files, run.shown), (2, {}, ""))
        self.assertIn(words, run.errors)

    def test_words_are_split_as_by_a_shell(self) -> None:
        run = execute(("h1", r"""COLOUR='deep red' lifetime words 'a b' "c\"d" e\ f '' g=h '$x'"""))
        self.assertEqual(run.ends("ok").stdout("h1"), '[a b][c"d][e f][][g=h][$x] deep red -1\n')
        self.assertNotIn("h0.stdout", run.files)

    def test_mistakes_are_refused_before_anything_runs(self) -> None:
        self.refused("--on HOST")
        self.refused('did you mean "h1"', ("h0", "lifetime words"), ("h11", "true"))
        self.refused("Debian: perftest", ("h0", "PATH=/nowhere ib_send_bw"))
        self.refused("sh -c", ("h0", "true | true"))
        self.refused("not closed", ("h0", "true 'a"))
        self.refused("names no program", ("h0", "A=b"))
        self.refused("not a file", ("h0", "/"))
        self.refused("whole command in quotes", options=("--on", "h0", "true", "-F"))
        self.refused("whole command in quotes", options=("--on", "h1", "true", "h0"))
        self.refused("needs a command", options=("--on", "h0"))
        self.refused("add --explore", ("h0", "true"), options=("--jobs", "2"))
        self.refused("--explore: got", ("h0", "true"), options=("--explore", "0"))
        self.refused("for one run", ("h0", "true"), options=("--explore", "2", "--trace", "pcap"))

    def test_programs_that_take_no_library_are_refused(self) -> None:
        whole = (PROGRAMS / "lifetime").read_bytes()
        with tempfile.TemporaryDirectory() as folder:
            static = Path(folder, "static")
            for name, content, mode, words in (
                    ("static", whole[:56] + struct.pack("<H", 0) + whole[58:], 0o755, "statically"),
                    ("arm", whole[:18] + struct.pack("<H", 183) + whole[20:], 0o755, "x86-64"),
                    ("setuid", whole, 0o4755, "setuid"),
                    ("plain", whole, 0o644, "chmod"),
                    ("text", b"echo hello\n", 0o755, "#!"),
                    ("script", f"#! {static} -x\n".encode(), 0o755, "statically")):
                path = Path(folder, name)
                path.write_bytes(content)
                path.chmod(mode)
                self.refused(words, ("h0", str(path)))

    def test_addresses_do_not_depend_on_the_environment(self) -> None:
        extras: list[dict[str, str]] = [{}, {"A": "b"}, {"A": "b" * 999, "C": ""},
                                        {"PATH": f"{PROGRAMS}{'/.' * 20}"}]
        outputs = {execute(("h0", "lifetime addresses"), variables=variables).stdout("h0")
                   for variables in extras}
        self.assertEqual(len(outputs), 1, outputs)

    def test_a_program_with_address_sanitizer(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            program = f"{folder}/mailbox"
            if subprocess.run(["cc", "-fsanitize=address", "-o", program, "docs/lessons/mailbox.c",
                               "-libverbs"], check=False).returncode:
                self.skipTest("SKIPPED: cc has no AddressSanitizer")
            execute(("h0", program), ("h1", f"{program} h0"),
                    variables={"ASAN_OPTIONS": "detect_leaks=0"}).ends("ok")

    def test_a_command_need_not_be_utf_8(self) -> None:
        run = execute(("h0", os.fsdecode(b"lifetime words \xe9 \xc3\xa9 \xe2\x82"))).ends("ok")
        self.assertEqual(run.summary["processes"][0]["command"],
                         "lifetime words \xe9 \xe9 \xe2\x82")
        self.assertIn("lifetime", run.files["report.html"].decode())

    def test_more_commands_than_the_soft_limit_has_descriptors_for(self) -> None:
        words = command_words([("h0", "sh -c 'ulimit -n'")] * 30)
        with tempfile.TemporaryDirectory() as folder:
            done = subprocess.run(["sh", "-c", 'ulimit -Sn 40; "$@"', "sh", *words], cwd=folder,
                                  env=ENVIRONMENT, capture_output=True, timeout=120, check=True)
        self.assertEqual(done.stdout.count(b"h0| 40\n"), 30)

    def test_a_server_listens_before_its_client_starts(self) -> None:
        run = execute(("h0", "lifetime serve"), ("h0", "lifetime call")).ends("ok")
        server, client = run.summary["processes"]
        self.assertEqual((server["name"], client["name"]), ("h0:lifetime", "h0:lifetime#2"))
        self.assertGreater(client["start_ns"], server["start_ns"])

    def test_the_scenario_runs_alongside(self) -> None:
        flow = {"pattern": "incast", "to": "h0", "size": 4096, "count": 3}
        run = execute(("h2", "lifetime words"), scenario={**PAIR, "traffic": {"t": flow}},
                      options=("--set", "fabric.topology.hosts=3")).ends("ok")
        self.assertEqual(run.summary["traffic"]["t"]["messages"], 6)


class Traces(unittest.TestCase):
    def test_every_trace_on_a_subnet_that_starts_cold(self) -> None:
        run = execute(*MAILBOX, options=("--set", "fabric.sm.start=cold", "--trace",
                                         "packets,pcap,ladder,perfetto")).ends("ok")
        self.assertEqual(run.summary["processes"][0]["start_ns"],
                         run.summary["sm"]["sweeps"][0]["end_ns"])
        for name in ("packets.csv", "ladder.txt", "trace.json"):
            self.assertIn(b"RDMA_READ_REQUEST" if name != "trace.json" else b"Read",
                          run.files[name])
        self.assertIn(b"Meet at noon", run.files["packets.pcap"])


class Output(unittest.TestCase):
    def test_files_are_exact_and_the_terminal_is_safe(self) -> None:
        run = execute(("h0", "lifetime bytes")).ends("ok")
        self.assertEqual(run.files["h0.stdout"], b"a\033[2J\0b\tc\r\xff\n<b>open")
        self.assertEqual(run.files["h0.stderr"], b"complaint\n")
        self.assertTrue(run.shown.startswith("h0| a\\x1b[2J\\x00b\tc\\x0d\\xff\nh0| <b>open\nok"))
        self.assertIn("h0| complaint\n", run.errors)
        self.assertIn(b"&lt;b&gt;open", run.files["report.html"])

    def test_json_and_quiet(self) -> None:
        run = execute(("h0", "lifetime words a"), options=("--json",))
        self.assertEqual(json.loads(run.shown), run.summary)
        self.assertIn("h0| [a]", run.errors)
        run = execute(("h0", "lifetime bytes"), options=("--quiet",))
        self.assertEqual((run.shown, run.errors, run.stderr("h0")), ("", "", "complaint\n"))

    def test_closed_streams(self) -> None:
        words = command_words([("h0", "lifetime bytes"), ("h1", "sleep 1")])
        with tempfile.TemporaryDirectory() as folder:
            done = subprocess.run(["sh", "-c", '"$@" --json <&- 2>&-', "sh", *words], cwd=folder,
                                  env=ENVIRONMENT, capture_output=True, timeout=120, check=True)
        self.assertEqual(json.loads(done.stdout)["end_ns"] // 10**6, 1000)

    def test_more_than_a_pipe_holds(self) -> None:
        run = execute(("h0", "lifetime flood"), options=("--quiet",)).ends("ok")
        self.assertEqual(run.stdout("h0"), "".join(f"{i:063}\n" for i in range(0, 100000, 2)))
        self.assertEqual(run.stderr("h0"), "".join(f"{i:063}\n" for i in range(1, 100000, 2)))


class Verdicts(unittest.TestCase):
    def test_an_exit_status(self) -> None:
        run = execute(("h0", "lifetime"), ("h1", "lifetime words")).ends("error")
        self.assertEqual(run.status, 1)
        self.assertEqual([each["exit_status"] for each in run.summary["processes"]], [2, 0])
        self.assertEqual(len(run.findings("process_failed")), 1)

    def test_a_crash_leaves_its_peer_blocked(self) -> None:
        run = execute(("h0", "lifetime serve"), ("h1", "lifetime crash")).ends("error")
        self.assertEqual(run.stdout("h1"), "last words\n")
        self.assertIn("SIGILL", run.findings("process_crashed")[0])
        self.assertEqual([each["outcome"] for each in run.summary["processes"]],
                         ["running", "signalled"])
        self.assertIn("accept", waiters(run.summary)["h0:lifetime"])

    def test_a_program_that_was_never_simulated(self) -> None:
        run = execute(("h0", "lifetime early")).ends("error")
        self.assertEqual(run.summary["processes"][0]["exit_status"], 0)
        self.assertIn("before the preloaded library", run.findings("process_failed")[0])

    def test_a_hang(self) -> None:
        run = execute(("h0", "lifetime serve")).ends("deadlock")
        self.assertEqual(run.stdout("h0"), "listening\n")
        self.assertIn("in accept", run.findings("never_satisfied")[0])
        self.assertRegex(waiters(run.summary)["h0:lifetime"], r"7000.*\(in accept\)")

    def test_endless_rnr(self) -> None:
        run = execute(("h1", "lifetime serve"), ("h0", "lifetime unasked")).ends("livelock")
        self.assertIn("accept", waiters(run.summary)["h1:lifetime"])
        self.assertEqual(run.summary["findings"][0]["code"], "endless_rnr")
        self.assertIn("ibv_poll_cq", waiters(run.summary)["h0:lifetime"])
        self.assertEqual(len(run.findings("endless_rnr")), 1)

    def test_a_time_limit(self) -> None:
        run = execute(("h0", "sleep 2"), options=("--set", "time_limit=1s")).ends("time_limit")
        self.assertIn("sleep", run.findings("still_running")[0])

    def test_a_killed_host_does_not_hold_up_the_next_command(self) -> None:
        for at, outcome in (("0ns", "host_killed"), ("1s", "host_killed"), ("3s", "exited")):
            run = execute(("h0", "sleep 2"), ("h1", "sleep 4"),
                          scenario={**PAIR, "faults": [{"at": at, "kill": "h0"}]}).ends("ok")
            self.assertEqual([each["outcome"] for each in run.summary["processes"]],
                             [outcome, "exited"])

    def test_nonsense_in_the_mapping(self) -> None:
        for byte in (0, 1, 255):
            run = execute(("h0", f"lifetime scribble {byte}"), ("h1", "lifetime words")).ends("ok")
            self.assertEqual(run.stdout("h1"), " - -1\n")


def status(pid: int) -> tuple[str, int]:
    """Its state and its parent."""
    try:
        state, parent = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[:2]
        return state, int(parent)
    except (OSError, ValueError):
        return "X", 0


def is_running(pid: int) -> bool:
    return status(pid)[0] not in "ZX"


def children(parent: int) -> list[int]:
    pids = (int(name) for name in os.listdir("/proc") if name.isdigit())
    return [pid for pid in pids if status(pid)[1] == parent and is_running(pid)]


def all_end(pids: list[int]) -> bool:
    deadline = time.monotonic() + 30
    while any(map(is_running, pids)) and time.monotonic() < deadline:
        time.sleep(0.01)
    return not any(map(is_running, pids))


class Ending(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)

    def launch(self, command: str) -> "subprocess.Popen[str]":
        ibtwin = subprocess.Popen([*command_words([("h0", command)]), "--out", "out"],
                                  cwd=self.folder, env=ENVIRONMENT, stdout=subprocess.PIPE,
                                  stderr=subprocess.DEVNULL, text=True, start_new_session=True)
        self.addCleanup(ibtwin.communicate)
        self.addCleanup(ibtwin.kill)
        return ibtwin

    def start(self) -> tuple["subprocess.Popen[str]", list[int]]:
        ibtwin = self.launch("lifetime linger")
        assert ibtwin.stdout
        return ibtwin, [int(ibtwin.stdout.readline().split()[-1]) for _ in range(3)]

    def test_nothing_outlives_sigkill(self) -> None:
        for kill in (os.kill, os.killpg):
            ibtwin, pids = self.start()
            self.assertTrue(all(map(is_running, pids)))
            kill(ibtwin.pid, signal.SIGKILL)
            self.assertTrue(all_end(pids))

    def test_nor_does_anything_when_the_keeper_is_killed_too(self) -> None:
        ibtwin = self.launch('sh -c "sleep 100 & sleep 1; echo ready; while :; do :; done"')
        assert ibtwin.stdout
        ibtwin.stdout.readline()
        [keeper] = children(ibtwin.pid)
        [shell] = children(keeper)
        [sleeper] = children(shell)
        os.kill(keeper, signal.SIGKILL)
        ibtwin.kill()
        ibtwin.wait()
        self.assertTrue(all_end([shell, sleeper]))

    def test_ctrl_c_saves_the_run(self) -> None:
        if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        ibtwin, pids = self.start()
        os.killpg(ibtwin.pid, signal.SIGINT)
        self.assertEqual(ibtwin.wait(60), 1)
        self.assertFalse(any(map(is_running, pids)))
        self.assertEqual(os.listdir(self.folder), ["out"])
        summary = json.loads((self.folder / "out/summary.json").read_text())
        self.assertEqual(summary["verdict"], "interrupted")
        self.assertEqual((self.folder / "out/h0.stdout").read_text().count("pid"), 3)

    def test_two_runs_take_two_cores(self) -> None:
        if len(os.sched_getaffinity(0)) < 2:
            self.skipTest("SKIPPED: there is one core")
        # Other tests may hold cores too, so it takes one run more than there are of those.
        cores: set[int] = set()
        for _ in range(8):
            own = os.sched_getaffinity(self.start()[1][0])
            self.assertEqual(len(own), 1)
            cores |= own
            if len(cores) > 1:
                return
        self.fail(f"all runs are on {cores}")


class Exploring(unittest.TestCase):
    def test_a_failure_is_shrunk_and_replayed(self) -> None:
        execute(*MAILBOX).ends("ok")
        found, again = (execute(*MAILBOX, options=("--explore", "40", "--jobs", jobs))
                        for jobs in ("1", "2"))
        self.assertEqual(found.status, 1, found.errors)
        self.assertEqual(found.files, again.files)
        self.assertIn("exec out/failing.json --on h0 mailbox --on h1 'mailbox h0'", found.shown)
        self.assertNotIn(b"mailbox h0", found.files["failing.json"])
        failing = json.loads(found.files["failing.json"])
        self.assertEqual([each["kind"] for each in failing["choices"]], ["response_fetch"])
        run = execute(*MAILBOX, scenario=failing).ends("error")
        self.assertEqual(run.stdout("h1"), 'The letter says ""\n')


main()
