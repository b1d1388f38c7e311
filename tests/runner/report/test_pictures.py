"""Ladders and Perfetto traces, as a user gets them. Usage: test_pictures.py IBTWIN"""
import json
import re
import subprocess
import sys
import tempfile
import unittest
import xml.etree.ElementTree as xml
from pathlib import Path
from typing import Any

SVG = "{http://www.w3.org/2000/svg}"
PROGRAM = sys.argv.pop(1)
Json = dict[str, Any]


def fabric(hosts: int = 2, **more: Any) -> Json:
    """Cables take 5 us, and a byte 0.08 ns. Two hosts have no switch between them."""
    topology: Json = {"kind": "direct"} if hosts == 2 else {"kind": "star", "hosts": hosts}
    link = {"speed": "4xEDR", "efficiency": 1, "length": "1km"}
    return {"fabric": {"topology": topology, "link": link}, "hca": "ideal", **more}


def entry(source: str = "h0", sink: str = "h1", **keys: Any) -> Json:
    return {"pattern": "pairs", "pairs": [[source, sink]], **keys}


def traffic(*faults: Json, **keys: Any) -> Json:
    return fabric(traffic={"t": entry(**keys)}, faults=list(faults))


def programs(client: list[Json], server: list[Json], *faults: Json, **connection: Any) -> Json:
    return fabric(memory={"a": {"host": "h0", "size": "1MiB"}, "b": {"host": "h1", "size": "1MiB"}},
                  connections={"c": {"between": ["h0", "h1"], **connection}},
                  programs={"client": {"host": "h0", "steps": client},
                            "server": {"host": "h1", "steps": server}}, faults=list(faults))


def post(operation: str, length: int, **more: Any) -> Json:
    remote = {"remote": "b"} if operation in ("read", "write") else {}
    local = "b" if operation == "recv" else "a"
    return {"post": operation, "qp": "c", "local": local, "length": length, **remote, **more}


def poll(count: int = 1) -> Json:
    return {"poll": "c", "count": count}


GO_BACK = traffic({"drop": {"psn": 2}}, size="32KiB")


class Pictures(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.out = self.folder / "out"

    def call(self, scenario: Json | Path, *options: str) -> "subprocess.CompletedProcess[str]":
        path = scenario if isinstance(scenario, Path) else self.folder / "s.json"
        if not isinstance(scenario, Path):
            path.write_text(json.dumps(scenario))
        return subprocess.run([PROGRAM, "run", str(path), "--quiet", f"--out={self.out}", *options],
                              capture_output=True, text=True, check=False)

    def simulate(self, scenario: Json | Path, *options: str) -> None:
        done = self.call(scenario, *options)
        self.assertIn(done.returncode, (0, 1), done.stderr)

    def ladder(self, scenario: Json | Path, *options: str) -> list[str]:
        """The captions. The picture is then in self.svg, and the text in self.text."""
        self.simulate(scenario, "--trace=ladder", "--no-report", *options)
        self.svg = xml.parse(self.out / "ladder.svg").getroot()
        self.text = (self.out / "ladder.txt").read_text()
        steps = self.svg.findall(f"{SVG}g[@class='step']")
        numbers = [str(n + 1) for n in range(len(steps))]
        self.assertEqual([step.get("data-step") for step in steps], numbers)
        self.assertEqual(re.findall(r"^ *(\d+) +\d+\.\d{3}  ", self.text, re.M), numbers)
        return [step.findtext(f"{SVG}title", "") for step in steps]

    def trace(self, scenario: Json, *options: str) -> list[Json]:
        """The events, each with the names of its process and thread as `track`."""
        self.simulate(scenario, "--trace=perfetto", "--no-report", *options)
        events = json.loads((self.out / "trace.json").read_text())["traceEvents"]
        names = {(e["pid"], e["tid"]): e["args"]["name"] for e in events if e["ph"] == "M"}
        return [{**e, "track": f"{names[e['pid'], 0]}: {names.get((e['pid'], e['tid']))}"}
                for e in events if e["ph"] != "M"]

    def assert_story(self, captions: list[str], *patterns: str) -> None:
        rest = iter(captions)
        for pattern in patterns:
            self.assertTrue(any(re.search(pattern, caption) for caption in rest),
                            f"{pattern} is not in its place in\n" + "\n".join(captions))

    def assert_says(self, remark: str) -> None:
        self.assertIn(remark, self.text)
        self.assertIn(remark, "".join(self.svg.itertext()))

    def test_a_lost_packet_draws_a_nak_and_fits_on_a_slide(self) -> None:
        captions = self.ladder(GO_BACK)
        self.assertEqual(len(captions), 1 + 8 + 1 + 6 + 1 + 1)
        self.assert_story(
            captions, "h0: posts Write, 32 KiB",
            r"^0.000 us, h0: sends RDMA_WRITE_FIRST PSN 0\. 5.331 us, h1: accepted, expects PSN 1",
            r"PSN 2\. It is lost: on the cable from h0", "PSN 3.*early: dropped, expects PSN 2",
            "NAK PSN 2: sequence error.*back to PSN 2, 6 retries left",
            "PSN 2, again.*accepted, expects PSN 3", "ACK PSN 7", "Write completes")
        self.assertEqual(len(self.svg.findall(f".//{SVG}path[@class='loss']")), 1)
        self.assertLess(int(self.svg.attrib["height"]), int(self.svg.attrib["width"]))

    def test_arrows_fall_and_margins_never_overlap(self) -> None:
        self.ladder(fabric(3, traffic={"t": {"pattern": "all_to_all", "size": "8KiB"}}))
        shafts = self.svg.findall(f"{SVG}g/{SVG}path[@stroke-width='1.5']")
        self.assertEqual(len(shafts), 6 * 3)
        for shaft in shafts:
            _, start, _, end = map(float, re.findall(r"[\d.]+", shaft.attrib["d"]))
            self.assertLess(start, end)
        columns: dict[str, list[float]] = {}
        for text in self.svg.findall(f"{SVG}g/{SVG}text[@x]"):
            columns.setdefault(text.attrib["x"], []).append(float(text.attrib["y"]))
        for rows in columns.values():
            rows.sort()
            self.assertGreaterEqual(min(b - a for a, b in zip(rows, rows[1:])), 20)

    def test_a_timeout_is_folded(self) -> None:
        # 4.096 us x 2^14.
        self.assert_story(self.ladder(traffic({"drop": {"opcode": "ACKNOWLEDGE"}}, size=8)),
                          "ACK PSN 0.*lost", "^67108.864 us, h0: timeout after 67.11 ms",
                          "PSN 0, again.*duplicate, expects PSN 1", "Write completes")
        self.assert_says("67.1 ms pass")
        self.assertEqual(len(self.svg.findall(f".//{SVG}path[@class='timer']")), 1)

    def test_reads_show_their_gap_their_slots_and_the_fence(self) -> None:
        steps = [post("read", 10240), post("read", 8), post("write", 8, fence=True), poll(3)]
        lost = {"drop": {"opcode": "RDMA_READ_RESPONSE_MIDDLE"}}
        self.assert_story(
            self.ladder(programs(steps, [], lost, max_rd_atomic=1)),
            "READ_REQUEST PSN 0, 10 KiB; 1 Read out.*expects PSN 3", "waits for a Read slot",
            "MIDDLE PSN 1.*lost", "LAST PSN 2.*a response is missing: back to PSN 1",
            "READ_REQUEST PSN 1, 6 KiB, again.*duplicate", "LAST PSN 2, again.*0 Reads out",
            "READ_REQUEST PSN 3", "waits for its fence", "WRITE_ONLY PSN 4")

    def test_a_receiver_that_is_not_ready_and_then_gives_credits(self) -> None:
        server = [{"sleep": "100us"}] + 3 * [post("recv", 8)] + [poll(2)]
        # Code 12 stands for 0.64 ms.
        self.assert_story(
            self.ladder(programs(2 * [post("send", 8)] + [poll(2)], server, min_rnr_timer=12)),
            "SEND_ONLY PSN 0; 0 credits left.*no receive", "waits for end-to-end credits",
            "RNR NAK PSN 0: not ready, wait 640 us", "h1: posts receive", "RNR timer ends",
            "PSN 0, again.*accepted", "receive completes, 8 B", "ACK PSN 0, 2 credits",
            "SEND_ONLY PSN 1; 1 credit left")

    def test_a_fatal_nak_has_its_cause(self) -> None:
        self.assert_story(
            self.ladder(programs([post("send", 64), poll()], [post("recv", 8), poll()])),
            "refused: the receive is too short", "NAK PSN 0: invalid request",
            "Send fails: REM_INV_REQ_ERR", "h0: QP enters ERR")

    def test_link_credits_stay_out_of_folds(self) -> None:
        captions = self.ladder(Path("scenarios/lessons/link-credits.json"),
                               "--set=traffic.t.size=48KiB")
        self.assert_story(captions, "PSN 4; waited .* for link credits", "PSN 8; waited")
        captions = self.ladder(Path("scenarios/bugs/torus-minhop.json"), "--host=h0")
        self.assert_story(captions, "still on its way", "h0: waits for link credits")

    def test_faults_of_every_kind(self) -> None:
        self.assert_story(self.ladder(traffic({"corrupt": {}}, size=8)), "lost: bad CRC at h1")
        self.assert_story(self.ladder(traffic({"duplicate": {}}, size=8)),
                          "PSN 0.*accepted", r"PSN 0 \(copy\).*duplicate")
        # 50 bytes take 4 ns.
        self.assert_story(self.ladder(traffic({"delay": {"by": "1us"}}, size=8)), " 6.004 us, h1")
        self.assert_story(self.ladder(traffic({"kill": "h1"}, size=8)),
                          "lost", "6 retries left", "no retries left", "fails: RETRY_EXC_ERR")

    def test_unreliable_services(self) -> None:
        client = [post("send", 8192), post("send", 8), poll(2)]
        self.assert_story(
            self.ladder(programs(client, [post("recv", 8192), poll()], {"drop": {}}, type="uc")),
            "UC SEND_FIRST PSN 0.*lost", "UC SEND_LAST PSN 1.*dropped: its message is broken",
            "UC SEND_ONLY PSN 2.*accepted")
        client = [post("send", 8), post("send", 8), {"sleep": "20us"}]
        self.assert_story(self.ladder(programs(client, [post("recv", 48)], type="ud")),
                          "UD SEND_ONLY PSN 0.*accepted", "PSN 1.*dropped: no receive")

    def test_a_multicast_reaches_each_member(self) -> None:
        each = {"k": "1..2"}
        scenario = fabric(
            3, memory={"m": {"each": each, "host": "h{k}", "size": 64}},
            connections={"c": {"each": each, "between": ["h0", "h{k}"], "type": "ud",
                               "at": {"h{k}": {"groups": ["g"]}}}},
            programs={"s": {"host": "h0", "steps": [{"post": "send", "qp": "c[1]", "group": "g"}]},
                      "r": {"each": each, "host": "h{k}", "steps": [
                          {"post": "recv", "qp": "c[k]", "local": "m[k]", "length": 64},
                          {"poll": "c[k]"}]}})
        scenario["fabric"]["multicast"] = {"g": {}}
        self.assert_story(self.ladder(scenario), "h0: sends.*h1: accepted", "copy.*h2: accepted")

    def test_management_datagrams_have_their_names(self) -> None:
        self.assert_story(self.ladder(programs([post("write", 8), poll()], [], setup="cm")),
                          "h0: sends CM REQ", "h1: QP enters RTR", "CM REP", "CM RTU", "WRITE_ONLY")
        self.assert_story(self.ladder(Path("scenarios/lessons/bring-up.json")),
                          r"h0: sends SubnGet\(NodeInfo\).*s0: receives",
                          r"s0: sends SubnGetResp\(NodeInfo\)", r"SubnSet\(LinearForwardingTable\)")

    def test_a_connection_has_its_own_set_up(self) -> None:
        cm = {"size": 8, "connection": {"setup": "cm"}}
        two = fabric(3, traffic={"t": entry("h1", "h2", **cm), "u": entry("h2", "h1", **cm)})
        captions = self.ladder(two, "--connection=u")
        self.assert_story(captions, r"h2: sends SubnAdmGet\(PathRecord", "h0: sends SubnAdmGetResp",
                          "h2: sends CM REQ", "h1: sends CM REP", "h2: sends CM RTU", "WRITE_ONLY")
        self.assertEqual(sum("sends" in caption for caption in captions), 5 + 2)
        self.assertEqual(sum("sends" in c for c in self.ladder(two, "--connection=QP1")), 2 * 5)

    def test_a_sweep_says_what_it_sets_and_folds_by_stage(self) -> None:
        lesson = Path("scenarios/lessons/bring-up.json")
        self.assert_story(self.ladder(lesson, "--host=h2"), r"Set\(PortInfo\): LID 3",
                          r"Set\(PortInfo\): port 1 Armed", r"Set\(PortInfo\): port 1 Active")
        captions = self.ladder(lesson, "--set=fabric.topology.hosts=12")
        orders = [caption for caption in captions if "h0: sends" in caption]
        self.assert_story(orders, r"\d+ x SubnGet\.", r"\d+ x SubnSet\(PortInfo\)\.",
                          "LinearForwardingTable", r"\d+ x .*Armed", r"\d+ x .*Active")
        # Both ends of 12 cables, but for the manager's own port, which needs no packet.
        for state in ("Armed", "Active"):
            counts = re.findall(rf"sends (?:(\d+) x )?Subn.*{state}", "\n".join(orders))
            self.assertEqual(sum(int(count or 1) for count in counts), 2 * 12 - 1)

    def test_memory_shows_ordering_bugs(self) -> None:
        self.assert_story(self.ladder(Path("scenarios/bugs/write-passes-read.json")),
                          "READ_REQUEST", "WRITE_ONLY", "DMA commits to x", "DMA reads x",
                          "an assertion fails")
        self.assert_story(self.ladder(Path("scenarios/bugs/buffer-reused.json")),
                          "posts Send", "CPU stores to outbox", "DMA reads outbox", "again")
        captions = self.ladder(programs([post("write", 12288), poll()], []))
        self.assertEqual([c.split(": ")[1] for c in captions if ": DMA" in c],
                         ["DMA commits to b, 12 KiB."])

    def test_folds_account_for_every_packet(self) -> None:
        for scenario in (traffic({"drop": {"psn": 100}}, size="1MiB"), traffic(size=64, count=900)):
            captions = self.ladder(scenario)
            counts = re.findall(r"sends (?:(\d+) x )?", "\n".join(captions))
            totals = json.loads((self.out / "summary.json").read_text())["totals"]
            self.assertEqual(sum(int(count or 1) for count in counts), totals["packets"])
            self.assertLess(len(captions), 60)
            self.assertEqual(sum("lost" in caption for caption in captions), totals["dropped"])

    def test_a_cut_off_ladder_keeps_the_answer_to_itself(self) -> None:
        whole = self.ladder(GO_BACK)
        self.assertEqual(self.ladder(GO_BACK, "--steps=9"), whole[:9])
        self.assert_says("What happens next?")
        self.assertNotIn("NAK", self.text + (self.out / "ladder.svg").read_text())
        self.assertEqual(self.ladder(GO_BACK, "--steps=99"), whole)
        self.assertNotIn("next?", self.text)

    def test_limits_choose_what_is_drawn(self) -> None:
        whole = self.ladder(GO_BACK)
        self.assertEqual(self.ladder(GO_BACK, "--from=2us", "--until=7us"), whole[8:10])
        self.assert_says("from 2.000 us, until 7.000 us")
        self.assertEqual(self.ladder(GO_BACK, "--from=1s"), [])
        self.assert_says("Nothing happened")
        two = fabric(4, traffic={"t": entry(size=8), "tt": entry("h2", "h3", size=8)})
        for option, hosts in (("--connection=t", {"h0", "h1"}), ("--host=h3", {"h2", "h3"})):
            captions = self.ladder(two, option)
            self.assertEqual(len(captions), 4)
            self.assertEqual(set(re.findall(r"h\d", "".join(captions))), hosts)
        tracks = {event["track"] for event in self.trace(two, "--connection=tt")}
        self.assertIn("h2: QP 2 tt", tracks)
        self.assertFalse([track for track in tracks if "h0" in track])

    def test_bad_limits_are_refused(self) -> None:
        for options, advice in ((["--steps=3"], "add --trace ladder"),
                                (["--steps=3", "--trace=perfetto"], "add --trace ladder"),
                                (["--from=1us"], "add --trace ladder or"),
                                (["--trace=ladder", "--steps=0"], "from 1 to 500"),
                                (["--trace=ladder", "--until=soon"], "such as 10us"),
                                (["--trace=ladder", "--from=2us", "--until=1us"], "a later time"),
                                (["--trace=ladder", "--connection=tx"], "--connection: no"),
                                (["--trace=ladder", "--host=h7"], "--host: no")):
            done = self.call(GO_BACK, *options)
            self.assertEqual(done.returncode, 2)
            self.assertIn(advice, done.stderr)
            self.assertFalse(self.out.exists())

    def test_large_runs_say_what_is_left_out(self) -> None:
        self.ladder(fabric(20, traffic={"t": {"pattern": "incast", "to": "h0", "size": 8}}))
        self.assert_says(f"Left out: {2 * (19 - 7)} packets of other nodes")
        self.ladder(traffic(size="1GiB"))
        self.assert_says("Left out: the rest of a long run")
        self.assertLess((self.out / "ladder.svg").stat().st_size, 100_000)
        self.simulate(traffic(size="1GiB"), "--trace=perfetto")
        lines = (self.out / "trace.json").read_text().splitlines()
        self.assertLess(len(lines), 500_100)
        self.assertIn("Left out: the rest of a long run", lines[-2])

    def test_names_stay_text(self) -> None:
        name = b"<b>&']]>\\\x1b\xff\xc3\xa9"
        (self.folder / "net.txt").write_bytes(
            b'Ca 1 "H-0000000000000001" # "' + name + b'"\n[1](1) "H-0000000000000002"[1] # 4xEDR\n'
            b'\nCa 1 "H-0000000000000002" # "h1"\n[1](2) "H-0000000000000001"[1] # 4xEDR\n')
        imported = {"kind": "file", "path": "net.txt"}
        odd = '"<b>&\\é' + 100 * "é"
        custom = {"kind": "custom", "hosts": [odd, "h1"], "switches": [],
                  "links": [{"between": [odd, "h1"]}]}
        for topology, shown in ((imported, "<b>&']]>\\"), (custom, odd[:20])):
            scenario = {"fabric": {"topology": topology},
                        "traffic": {"t": {"pattern": "all_to_all"}}}
            self.ladder(scenario)
            self.assert_says(shown)
            self.assertNotIn("\x1b", self.text)
            self.assertEqual({element.tag[len(SVG):] for element in self.svg.iter()} -
                             {"svg", "g", "title", "path", "rect", "circle", "text"}, set())
            self.assertTrue(any(shown in event["track"] for event in self.trace(scenario)))

    def test_tracing_changes_no_result_and_repeats_exactly(self) -> None:
        def files(path: Path, *options: str) -> dict[str, bytes]:
            self.simulate(path, "--no-report", *options)
            return {file.name: file.read_bytes() for file in self.out.glob("[!.]*")}

        for path in sorted(Path("scenarios").glob("[bl]*/*.json")):
            with self.subTest(path.name):
                plain = files(path)
                traced = files(path, "--trace=ladder,perfetto", "--until=200us")
                self.assertTrue(plain.items() <= traced.items())
                self.assertTrue(traced == files(path, "--trace=ladder,perfetto", "--until=200us"))
                xml.fromstring(traced["ladder.svg"])
                json.loads(traced["trace.json"])

    def test_perfetto_has_requests_qps_and_ports(self) -> None:
        steps = [post("read", 8, wr_id=7), post("read", 8, wr_id=8), post("write", 8192), poll(3)]
        events = self.trace(programs(steps, [], max_rd_atomic=1))
        begins = [event for event in events if event["ph"] == "b"]
        ends = {event["id2"]["local"]: event for event in events if event["ph"] == "e"}
        self.assertEqual([event["name"] for event in begins], 2 * ["Read on c"] + ["Write on c"])
        self.assertEqual((begins[0]["args"]["wr_id"], len(ends)), ("7", 3))
        # A request of 42 bytes and a response of 38.
        round_trip_ps = 2 * 5_000_000 + (42 + 38) * 80
        self.assertEqual(ends[begins[0]["id2"]["local"]]["args"],
                         {"time_ps": round_trip_ps, "status": "SUCCESS"})

        def spans(track: str) -> list[tuple[str, int]]:
            return [(e["name"], e["args"]["duration_ps"]) for e in events if e["track"] == track]

        self.assertEqual(spans("h0: QP 2 c waits"), [("waits for a Read slot", round_trip_ps)])
        self.assertEqual(spans("h0: port 1 to h1"),
                         [("c", 42 * 80), ("c", (42 + 4138 + 4122) * 80)])
        self.assertIn(("h1: QP 2 c", "gets RDMA_WRITE_LAST"),
                      [(event["track"], event["name"]) for event in events])

    def test_perfetto_shows_switch_ports_and_stalls(self) -> None:
        events = self.trace(fabric(3, traffic={"t": {"pattern": "incast", "to": "h0",
                                                     "size": "1MiB"}}))
        busy = [e for e in events if re.fullmatch(r"s0: port \d to h0", e["track"])]
        self.assertEqual(sum(event["args"]["packets"] for event in busy), 2 * 256)
        for first, second in zip(busy, busy[1:]):
            self.assertLessEqual(round(first["ts"] + first["dur"], 3), second["ts"])
        self.assertIn("h1: port 1 VL0 stalls", {event["track"] for event in events})

    def test_perfetto_closes_what_never_finishes(self) -> None:
        events = self.trace({**traffic({"drop": {}}, size=8), "time_limit": "1ms"})
        self.assertEqual([e["args"]["status"] for e in events if e["ph"] == "e"], ["unfinished"])


if __name__ == "__main__":
    unittest.main()
