"""Debian's ibverbs-utils, unmodified, on both kinds of fabric."""
import itertools
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

from harness import ENVIRONMENT, IBTWIN, command_words, execute, main, need

STAR = {"kind": "star", "hosts": 2}
INFINIBAND = {"version": 1, "fabric": {"topology": STAR}}
ROCE = {"version": 1, "fabric": {"kind": "roce", "topology": STAR, "link": {"speed": "100GbE"}}}
ITERATIONS = 100
SIZE = 1024  # one packet at the programs' usual MTU


def pair(command: str) -> list[tuple[str, str]]:
    return [("h0", command), ("h1", f"{command} h0")]


class Utilities(unittest.TestCase):
    def setUp(self) -> None:
        need("ibv_devices", "ibv_devinfo", "ibv_rc_pingpong")

    def test_devices_and_their_ports(self) -> None:
        for scenario, layer, gid in ((INFINIBAND, "InfiniBand", "fe80:"),
                                     (ROCE, "Ethernet", "::ffff:10.0.0.2")):
            run = execute(("h0", "ibv_devices"), ("h1", "ibv_devinfo -v"), scenario=scenario)
            self.assertEqual(run.ends("ok").summary["findings"], [])
            self.assertEqual(len(re.findall(r"\s[0-9a-f]{16}$", run.stdout("h0"), re.M)), 1)
            self.assertIn("PORT_ACTIVE", run.stdout("h1"))
            self.assertRegex(run.stdout("h1"), rf"link_layer:\s+{layer}")
            self.assertRegex(run.stdout("h1"), rf"GID\[ *0\]:\s+{gid}")

    def ping_pongs(self, scenario: Any, options: str) -> None:
        for service, events in itertools.product(("rc", "uc", "ud", "srq"), ("", "-e")):
            command = f"ibv_{service}_pingpong -c -n {ITERATIONS} -s {SIZE} {events} {options}"
            with self.subTest(command):
                run = execute(*pair(command), scenario=scenario).ends("ok")
                for host in ("h0", "h1"):
                    self.assertIn(f"{2 * ITERATIONS * SIZE} bytes in", run.stdout(host))
                    self.assertNotIn("invalid data", run.stdout(host))
                if service in ("uc", "ud"):
                    self.assertEqual(run.summary["totals"]["packets"], 2 * ITERATIONS)

    def test_ping_pongs_on_infiniband(self) -> None:
        self.ping_pongs(INFINIBAND, "")

    def test_ping_pongs_on_roce(self) -> None:
        self.ping_pongs(ROCE, "-g 0")

    def test_no_real_socket_is_opened(self) -> None:
        need("strace")
        with tempfile.TemporaryDirectory() as scratch:
            tracer = ["strace", "-f", "-qq", "-o", "calls", "-e", "trace=%network,execve", "-e",
                      "signal=none"]
            # LeakSanitizer cannot work under a tracer.
            done = subprocess.run([*tracer, *command_words(pair("ibv_rc_pingpong -n 10"))],
                                  cwd=scratch, capture_output=True, text=True, timeout=120,
                                  env={**ENVIRONMENT, "ASAN_OPTIONS": "detect_leaks=0"})
            if "PTRACE_" in done.stderr:
                self.skipTest("SKIPPED: strace may not trace here")
            self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
            calls = Path(scratch, "calls").read_text()
        self.assertEqual(len(re.findall(r'execve\("[^"]*/ibv_rc_pingpong"', calls)), 2)
        self.assertEqual(set(re.findall(r"^\d+ +(\w+)\(", calls, re.M)), {"execve"})

    def test_as_an_ordinary_user(self) -> None:
        need("setpriv")
        if os.geteuid() != 0:
            self.skipTest("SKIPPED: the other tests have run as an ordinary user")
        user = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
        with tempfile.TemporaryDirectory() as scratch:
            os.chown(scratch, 65534, 65534)
            for file in (IBTWIN, *IBTWIN.parent.glob("libibtwin_*.so")):
                shutil.copy(file, scratch)
            for service, events in itertools.product(("rc", "uc", "ud", "srq"), ("", "-e")):
                words = command_words(pair(f"ibv_{service}_pingpong -n {ITERATIONS} {events}"))
                done = subprocess.run([*user, f"./{IBTWIN.name}", *words[1:]], cwd=scratch,
                                      capture_output=True, text=True, timeout=120)
                self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
                self.assertEqual(done.stdout.count(f"{ITERATIONS} iters in"), 2)


if __name__ == "__main__":
    main()
