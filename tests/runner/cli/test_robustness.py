"""Signals, limits and pasted files, as a user meets them. Usage: test_robustness.py IBTWIN"""
import glob
import gzip
import json
import os
import re
import resource
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from collections.abc import Callable
from pathlib import Path
from typing import Any

PROGRAM = os.path.abspath(sys.argv.pop())
MIB = 1 << 20
STAR = {"fabric": {"topology": {"kind": "star", "hosts": 2}, "link": {"speed": "4x EDR"}}}
SMALL: dict[str, Any] = {**STAR, "traffic": {"t": {"pattern": "shift", "by": 1}}}
FOR_EVER = "--set=traffic.t.duration=3600s"
PORTS = ("SW 1 1 0x10 4x EDR - CA 2 1 0x20 ( 's' - 'a' )\n"
         "CA 2 1 0x20 4x EDR - SW 1 1 0x10 ( 'a' - 's' )\n")


def heed_signals() -> None:
    """A shell ignores Ctrl-C in the background, and nohup a hang-up."""
    for number in signal.SIGINT, signal.SIGHUP:
        signal.signal(number, signal.SIG_DFL)


def start(*words: str, limits: dict[int, int] | None = None) -> "subprocess.Popen[str]":
    def prepare() -> None:
        heed_signals()
        for kind, most in (limits or {}).items():
            resource.setrlimit(kind, (most, most))
    return subprocess.Popen([PROGRAM, *words], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                            stderr=subprocess.PIPE, encoding="utf-8", preexec_fn=prepare)


def ibtwin(*words: str, limits: dict[int, int] | None = None,
           piped: str = "") -> tuple[int, str, str]:
    process = start(*words, limits=limits)
    out, err = process.communicate(piped)
    return process.returncode, out, err


def save(content: Any, name: str = "s.json") -> str:
    Path(name).write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
    return name


def files(folder: str) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.is_file()}


def stages() -> list[Path]:
    return list(Path().rglob(".ibtwin-partial-*"))


def curled(text: str) -> str:
    return re.sub(r"'(.*?)'", "\u2018\\1\u2019", re.sub(r'"(.*?)"', "\u201c\\1\u201d", text))


class Robustness(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        os.chdir(folder.name)
        save(SMALL)

    def wait_until(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + 60
        while not condition():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.01)

    def start_endless(self, *words: str) -> "subprocess.Popen[str]":
        """Returns once packets flow."""
        def traces() -> set[str]:
            return {*glob.glob(".ibtwin-*/new/packets.csv"), *glob.glob("out/.*/new/packets.csv")}
        earlier = traces()
        process = start("run", "s.json", "--out=out", "--trace=packets", *words)
        self.addCleanup(process.kill)
        self.wait_until(lambda: any(map(os.path.getsize, traces() - earlier)))
        return process

    def refuses(self, words: list[str], *parts: str) -> None:
        status, _, err = ibtwin(*words)
        self.assertEqual(status, 2, err)
        for part in parts:
            self.assertIn(part, err)

    def test_ctrl_c_saves_the_run_so_far(self) -> None:
        steps = [{"repeat": 10**12, "do": [{"post": "write", "qp": "c", "length": 0},
                                           {"poll": "c"}]}]
        program: dict[str, Any] = {
            **STAR, "connections": {"c": {"between": ["h0", "h1"]}},
            "programs": {"p": {"host": "h0", "steps": steps}}}
        for scenario, words in (SMALL, [FOR_EVER]), (program, ["--seed=1"]):
            save({**scenario, "expect": {"totals.dropped": 0}})
            process = self.start_endless(*words)
            process.send_signal(signal.SIGINT)
            out, _ = process.communicate(timeout=60)
            self.assertEqual(process.returncode, 1)
            self.assertTrue(out.startswith("interrupted: "), out)
            saved = files("out")
            summary = json.loads(saved["summary.json"])
            self.assertEqual(summary["verdict"], "interrupted")
            self.assertEqual(saved["packets.csv"].count(b"\n") - 1,
                             summary["totals"]["packets"])
            self.assertIn(b"<h1>interrupted: ", saved["report.html"])
            self.assertEqual(stages(), [])

    def test_a_kill_leaves_the_old_results_and_no_stage(self) -> None:
        ibtwin("run", "s.json", "--out=out")
        before = files("out")
        for number in signal.SIGTERM, signal.SIGHUP:
            process = self.start_endless(FOR_EVER)
            process.send_signal(number)
            process.communicate(timeout=60)
            self.assertEqual(process.returncode, -number)
            self.assertEqual(files("out"), before)
            self.assertEqual(stages(), [])

    def test_a_second_signal_quits_at_once(self) -> None:
        """Standard output is a full pipe, so that the first cannot end the process."""
        reading, writing = os.pipe()
        os.set_blocking(writing, False)
        with self.assertRaises(BlockingIOError):
            while True:
                os.write(writing, bytes(4096))
        os.set_blocking(writing, True)
        process = subprocess.Popen([PROGRAM, "run", "s.json", "--out=out", FOR_EVER],
                                   stdout=writing, preexec_fn=heed_signals)
        self.addCleanup(process.kill)
        self.wait_until(lambda: list(Path().glob(".ibtwin-partial-*")))
        process.send_signal(signal.SIGINT)
        self.wait_until(Path("out/summary.json").exists)
        time.sleep(0.2)
        self.assertIsNone(process.poll())
        process.terminate()
        self.assertEqual(process.wait(60), -signal.SIGTERM)
        os.close(reading)
        os.close(writing)

    def test_kills_leave_the_old_results_and_no_pile(self) -> None:
        ibtwin("run", "s.json", "--out=out")
        Path("out/.ibtwin-partial-mine00").mkdir()
        save("mine", "out/.ibtwin-partial-mine00/notes")
        before = files("out")
        for _ in range(3):
            process = self.start_endless(FOR_EVER)
            process.kill()
            process.communicate()
            self.assertEqual(files("out"), before)
            self.assertEqual(len(stages()), 2)
        ibtwin("run", "s.json", "--out=out")
        self.assertEqual([files(str(path)) for path in stages()], [{"notes": b"mine"}])

    def test_every_command_survives_a_size_limit(self) -> None:
        for command, *words in (["estimate"], ["explore", "--runs=2"],
                                ["sweep", "--vary=traffic.t.count=1,2"]):
            words += ["s.json", f"--out={command}"]
            self.assertEqual(ibtwin(command, *words)[0], 0)
            before = files(command)
            status, _, err = ibtwin(command, *words, "--seed=2",
                                    limits={resource.RLIMIT_FSIZE: 100})
            self.assertEqual((status, files(command)), (3, before), err)
            self.assertEqual(list(Path().rglob("*partial*")), [])

    @unittest.skipIf(b"__asan_init" in Path(PROGRAM).read_bytes(), "the sanitizer reserves memory")
    def test_the_footprint_is_below_the_peak_and_near_it(self) -> None:
        tree = {"topology": {"kind": "fat_tree", "radix": 22, "levels": 2}}
        entries: dict[str, dict[str, Any]] = {
            "connectx-5": {"pattern": "all_to_all"},
            "ideal": {"pattern": "shift", "by": 1, "depth": 1500, "count": 1500}}
        for hca, entry in entries.items():
            save({"fabric": tree, "hca": hca, "traffic": {"t": {**entry, "size": 8}}})
            words = ["run", "s.json", "--out=out", "--quiet", "--set=time_limit=1us"]
            status, _, err = ibtwin(*words, limits={resource.RLIMIT_AS: 24 * MIB})
            self.assertEqual(status, 3)
            least_mib = int(re.findall(r"would not fit in memory: it needs at least (\d+)", err)[0])
            self.assertEqual(stages(), [])
            child = os.spawnv(os.P_NOWAIT, PROGRAM, [PROGRAM, *words])
            peak_mib = os.wait4(child, 0)[2].ru_maxrss / 1024
            self.assertTrue(least_mib <= peak_mib <= 2 * least_mib, (least_mib, peak_mib))

    def test_excess_names_its_limit(self) -> None:
        for change, limit in (("traffic.t.size=3GiB", "2GiB"), ("traffic.t.qps=1000000", "262144"),
                              ("traffic.t.qps=9000000", "16777216"),
                              ('memory.m={"host": "h0", "size": "2TiB"}', "1TiB"),
                              ('memory.m={"host": "h0", "size": 1, "each": {"k": "0..65536"}}',
                               "65536")):
            self.refuses(["run", "s.json", "--set", change], limit)
        self.refuses(["run", save("[" * 65)], "64 levels")
        os.truncate(save(""), 64 * MIB + 1)
        self.refuses(["run", "s.json"], "64 MiB")
        self.assertFalse(Path("results").exists())

    def test_an_endless_pipe_is_refused(self) -> None:
        for block, cause in ("\0" * 4096, "zero byte"), (" " * 4096, "64 MiB"):
            process = start("run", "/dev/stdin")
            assert process.stdin
            with self.assertRaises(BrokenPipeError):
                while True:
                    os.write(process.stdin.fileno(), block.encode())
            self.assertIn(cause, process.communicate()[1])
            self.assertEqual(process.returncode, 2)

    def test_pasted_files_read_as_clean_ones(self) -> None:
        topology = ibtwin("show", "ibnetdiscover", "s.json")[1]
        for text in json.dumps(SMALL, indent=1), topology, PORTS:
            want = ibtwin("show", "ibnetdiscover", save(text, "file"))
            self.assertEqual(want[0], 0, want[2])
            for pasted in (curled(text), text.replace(" ", "\xa0"), f"```\n{text}\n```\n",
                           text.replace("\n", "\u200b\n")):
                got = ibtwin("show", "ibnetdiscover", save(pasted, "file"))
                self.assertEqual(got[:2], want[:2])
            self.assertEqual(ibtwin("show", "ibnetdiscover", "/dev/stdin", piped=text), want)

    def test_curly_quotes_inside_a_name_stay(self) -> None:
        name = "Bob\u2019s \u201cbox\u201d"
        self.assertIn(name, ibtwin("show", "ibnetdiscover",
                                   save(PORTS.replace("'a'", f"'{name}'"), "file"))[1])
        ibtwin("run", save(json.dumps({**SMALL, "description": name}, ensure_ascii=False)),
               "--out=out")
        self.assertEqual(json.loads(files("out")["scenario.json"])["description"], name)

    def test_other_files_get_their_cause(self) -> None:
        text = json.dumps(SMALL)
        self.refuses(["run", save(f"[me@head ~]$ cat s.json\n{text}")], "line 1", "prompt")
        self.refuses(["run", save(f"{text}\n[me@head ~]$ ")], "line 2", "outermost }")
        Path("file").write_bytes(gzip.compress(PORTS.encode()))
        self.refuses(["check", "file"], "gunzip")

    def test_ports_survive_a_spreadsheet(self) -> None:
        ibtwin("run", "s.json", "--out=out")
        words = ["show", "perfquery", "out"]
        want, text = ibtwin(*words), Path("out/ports.csv").read_text()
        self.assertEqual(want[0], 0)
        for saved in (text.replace(",", ";"), text.replace(",", "\t"), text.replace(",", " , "),
                      text.replace("\n", "\n,,,\n"), text.lower()):
            save(saved, "out/ports.csv")
            self.assertEqual(ibtwin(*words), want)
        save("".join(text.splitlines(True)[:3]), "out/ports.csv")
        self.refuses(words, "cut short", "2 of 4")
        save(text.replace("sm_lid", "manager"), "out/ports.csv")
        self.refuses(words, "no column sm_lid")


unittest.main()
