"""Runs under `ibtwin exec`, in the unpacked suite: run_module.py NAME FIRST SEED.

NAME is a module, a class or a test. Its tests run from the FIRST on, with a line of JSON before and
after each.
"""
import importlib
import json
import os
import random
import socket
import subprocess
import sys
import unittest
from typing import Any, Iterator
from unittest import mock

MARK = "@conformance "
DEVICE = "ibtwin0"
INTERFACE = "eth0"
NET_FOLDER = f"/sys/class/infiniband/{DEVICE}/device/net/"
HUGE_PAGES = "/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages"
# The dma-buf tests open /dev/dri/renderD(128 + this). No machine has it, so none lends its GPU.
NO_GPU = 1000


def answer_command(words: list[str], **_: Any) -> bytes:
    """The suite asks sysfs and `ip` for the device's address. Both would be the real machine's."""
    if words == ["ls", NET_FOLDER]:
        return f"{INTERFACE}\n".encode()
    if words == ["ip", "-j", "addr", "show", INTERFACE]:
        address = socket.gethostbyname(socket.gethostname())
        mac = (b"\2\0" + socket.inet_aton(address)).hex(":")
        return json.dumps([{"address": mac, "addr_info": [{"local": address}]}]).encode()
    raise RuntimeError(f"the suite ran {words}, for which there is no mock")


def flatten(suite: Any) -> Iterator[unittest.TestCase]:
    for each in suite:
        yield from flatten(each) if isinstance(each, unittest.TestSuite) else [each]


def tell(**fields: Any) -> None:
    print(f"\n{MARK}{json.dumps(fields)}", flush=True)


def judge(test: unittest.TestCase) -> tuple[str, str]:
    result = unittest.TestResult()
    unittest.TestSuite([test]).run(result)
    for _, trace in result.errors + result.failures:
        return "fail", trace
    for _, reason in result.skipped:
        return "skip", reason
    return "pass", ""


def main() -> None:
    chosen, first, seed = sys.argv[1:]
    sys.argv[1:] = ["--dev", DEVICE, "--gpu", str(NO_GPU)]
    sys.path.insert(0, "tests")
    importlib.import_module("args_parser").parser.parse_args()
    tests = list(flatten(unittest.TestLoader().loadTestsFromName(f"tests.{chosen}")))
    exists, is_file = os.path.exists, os.path.isfile
    with mock.patch("os.path.exists", lambda path: path == NET_FOLDER or exists(path)), \
            mock.patch("os.path.isfile", lambda path: path != HUGE_PAGES and is_file(path)), \
            mock.patch.object(subprocess, "check_output", answer_command):
        tell(count=len(tests))
        for test in tests[int(first):]:
            name = test.id().removeprefix("tests.")
            tell(begun=name)
            random.seed(f"{seed} {name}")
            outcome, message = judge(test)
            tell(ended=name, outcome=outcome, message=message)


if __name__ == "__main__":
    main()
