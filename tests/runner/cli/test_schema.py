"""Holds the output of `ibtwin schema` against the reader. Usage: test_schema.py IBTWIN"""
import importlib
import json
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any

try:
    Validator = importlib.import_module("jsonschema").Draft7Validator
except ImportError:
    print("SKIPPED: install python3-jsonschema")
    sys.exit(77)

PROGRAM = sys.argv.pop()
STAR = {"kind": "star", "hosts": 3}


def ibtwin(*words: object) -> "subprocess.CompletedProcess[str]":
    return subprocess.run([PROGRAM, *map(str, words)], capture_output=True, text=True)


def fabric(**keys: Any) -> dict[str, Any]:
    return {"fabric": {"topology": STAR, **keys}}


def traffic(**keys: Any) -> dict[str, Any]:
    return {**fabric(), "traffic": {"t": {"pattern": "permutation", **keys}}}


def step(keys: dict[str, Any]) -> dict[str, Any]:
    return {**fabric(), "connections": {"c": {"between": ["h0", "h1"]}},
            "programs": {"p": {"host": "h0", "steps": [{"repeat": 2, "as": "i", "do": [keys]}]}}}


UNUSUAL_SPELLINGS = [
    {"fabric": {"topology": "DIRECT"}, "hca": "ConnectX-6", "seed": "0xFFFFFFFFFFFFFFFF"},
    {**fabric(link="$link"), "params": {"link": {"speed": "$speed"}, "speed": "4xNDR"}},
    {**fabric(), "faults": [{"set_lid": "h1", "to": 40, "at": 0},
                            {"throttle": "h1", "to": "1GB/s"}]},
    {**fabric(), "memory": {"m": {"each": {"k": "0..2"}, "host": "h{k}", "size": "8 * (k + 1)",
                                  "access": ["IBV_ACCESS_LOCAL_WRITE"]}}},
    {**fabric(), "expect": {"end_ns": {"max": "2us"}, "totals.dropped": 0, "verdict": "OK"}},
    fabric(link={"speed": "4 x edr", "length": "2 M", "efficiency": "0.5"},
           adaptive_routing="TRUE"),
    fabric(changes=[{"remove": "h2"}], qos={"sl2vl": [0, "1"], "vlarb_low": [[0, 64], [1, 8]]}),
    fabric(partitions={"p": {"pkey": "0x12", "full": "h[0-1]"}}),
    traffic(op="IBV_WR_RDMA_READ", size="64 k", hosts=2, connection={"path_mtu": "1KiB"}),
    traffic(pattern="Shift", by=-1, count="1e2", start="1.5\u00b5s"),
    step({"sleep": "i * 100ns"}),
    step({"modify_qp": "c", "state": "IBV_QPS_ERR", "timeout": "i + 1", "access": "ALL"}),
]

MISTAKES = [
    {},
    {**fabric(), "trafic": {}},
    {**fabric(), "version": 2},
    {**fabric(), "hca": "connectx-4"},
    {**fabric(), "hca": {"max_qp_rd_atomic": 4}},
    {**fabric(), "faults": {"drop": {}}},
    {**fabric(), "faults": [{"drop": {"opcode": "NAK"}}]},
    {**fabric(), "faults": [{"link_down": "h0"}]},
    {**fabric(), "connections": {"c": {"between": ["h0"]}}},
    {**fabric(), "memory": {"m": {"host": "h0", "size": 8, "access": ["read"]}}},
    {**fabric(), "expect": {"end_ns": {"below": 3}}},
    fabric(topology={"kind": "star"}),
    fabric(topology={"kind": "star", "hosts": ["a", "b"]}),
    fabric(topology={**STAR, "radix": 8}),
    fabric(link={"speed": "100G"}),
    fabric(link={"delay": 5}),
    fabric(link={"delay": "5"}),
    fabric(link={"delay": "5ns", "length": "1m"}),
    fabric(link={"efficiency": 97}),
    fabric(adaptive_routing="yes"),
    traffic(pattern="incast"),
    traffic(to="h0"),
    traffic(size="4 pages"),
    traffic(size=-1),
    traffic(depth=1.5),
    traffic(connection={"retry_cnt": 8}),
    traffic(connection={"path_mtu": 1500}),
    step({}),
    step({"pol": "c"}),
    step({"poll": "c", "sleep": "1us"}),
    step({"sleep": 5}),
    step({"while": True}),
    step({"post": "recv", "qp": "c", "fence": True}),
    step({"post": "fetch_add", "qp": "c"}),
    step({"modify_qp": "c", "state": "ready"}),
]


class Schema(unittest.TestCase):
    schema = json.loads(ibtwin("schema").stdout)
    validator = Validator(schema)

    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def errors(self, scenario: object) -> list[str]:
        return [f"{list(error.path)}: {error.message}"
                for error in self.validator.iter_errors(scenario)]

    def resolve(self, scenario: object) -> Any:
        """Its scenario.json, or None if the reader refuses it."""
        path = self.folder / "s.json"
        path.write_text(json.dumps(scenario))
        run = ibtwin("run", path, "--set=time_limit=1ns", "--no-report",
                     "--out", self.folder / "out")
        self.assertIn(run.returncode, (0, 1, 2), run.stderr)
        if run.returncode == 2:
            return None
        return json.loads((self.folder / "out/scenario.json").read_text())

    def test_it_is_a_schema_with_meanings_defaults_and_choices(self) -> None:
        Validator.check_schema(self.schema)
        entry = self.schema["properties"]["traffic"]["additionalProperties"]["properties"]
        self.assertIn("read", entry["op"]["anyOf"][0]["enum"])
        self.assertEqual(entry["events"]["default"], False)
        retries = entry["connection"]["properties"]["retry_cnt"]
        self.assertEqual((retries["default"], retries["maximum"]), (7, 7))
        self.assertIn("from 0 to 7", retries["description"])

    def test_bundled_scenarios_and_their_resolved_forms_are_valid(self) -> None:
        paths = sorted(Path("scenarios").rglob("*.json"))
        self.assertTrue(paths)
        for path in paths:
            with self.subTest(path):
                scenario = json.loads(path.read_text())
                self.assertEqual(self.errors(scenario), [])
                self.assertEqual(self.errors(self.resolve(scenario)), [])

    def test_the_examples_of_the_manual_are_valid(self) -> None:
        pages = [Path("README.md"), *Path("docs").rglob("*.md"), *Path("scenarios").rglob("*.md")]
        examples = [(page, text) for page in pages for text in
                    re.findall(r'```json\n(\{[^`]*"fabric":[^`]*)```', page.read_text())]
        self.assertGreater(len(examples), 5)
        for page, text in examples:
            with self.subTest(page):
                self.assertEqual(self.errors(json.loads(text)), [])

    def test_what_the_reader_takes_is_valid(self) -> None:
        for scenario in UNUSUAL_SPELLINGS:
            with self.subTest(scenario):
                self.assertEqual(self.errors(scenario), [])
                self.assertEqual(self.errors(self.resolve(scenario)), [])

    def test_both_refuse_mistakes(self) -> None:
        for scenario in MISTAKES:
            with self.subTest(scenario):
                self.assertIsNone(self.resolve(scenario))
                self.assertTrue(self.errors(scenario))

    def test_a_scenario_may_name_it(self) -> None:
        named = {"$schema": "./scenario.schema.json", **fabric()}
        self.assertEqual(self.errors(named), [])
        self.assertEqual(self.resolve(named), self.resolve(fabric()))
        self.assertEqual(ibtwin("schema", "s.json").returncode, 2)


unittest.main()
