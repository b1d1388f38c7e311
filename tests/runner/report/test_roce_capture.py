"""RoCE's captures, as Wireshark reads them. Usage: test_roce_capture.py IBTWIN"""
import json
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any

PROGRAM = sys.argv.pop(1)
Json = dict[str, Any]
FIELDS = ("eth.dst", "ip.src", "ip.dst", "ip.checksum.status", "ip.dsfield.dscp", "ip.dsfield.ecn",
          "udp.srcport", "udp.dstport", "infiniband.bth.opcode",
          "infiniband.cm.req.prim_localgid_ipv4",
          "_ws.malformed", "frame.len")


def capture(fabric: Json, **scenario: Any) -> list[dict[str, str]]:
    star = {"kind": "roce", "topology": {"kind": "star", "hosts": 3}}
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "s.json")
        file.write_text(json.dumps({"fabric": star | fabric, "hca": "ideal", **scenario}))
        subprocess.run([PROGRAM, "run", file, "--trace", "pcap", "--quiet", "--out", f"{folder}/o"],
                       check=True, stdout=subprocess.DEVNULL)
        # Only the headers are ours: Wireshark's guesses at what a payload is are left out.
        text = subprocess.run(
            ["tshark", "-n", "-r", f"{folder}/o/packets.pcap", "-o", "ip.check_checksum:TRUE",
             "--disable-protocol", "rpcordma", "-T", "fields", *(f"-e{name}" for name in FIELDS)],
            check=True, capture_output=True, text=True).stdout
    return [dict(zip(FIELDS, line.split("\t"))) for line in text.splitlines()]


def flow(operation: str, size: int, **connection: Any) -> Json:
    return {"pattern": "pairs", "pairs": [["h0", "h1"]], "op": operation, "size": size,
            "connection": connection}


class Capture(unittest.TestCase):
    def sound_opcodes(self, frames: list[dict[str, str]]) -> set[int]:
        for frame in frames:
            self.assertEqual((frame["_ws.malformed"], frame["ip.checksum.status"],
                              frame["ip.dsfield.ecn"], frame["udp.dstport"]),
                             ("", "1", "2", "4791"))
            self.assertGreaterEqual(int(frame["udp.srcport"]), 0xC000)
            self.assertGreaterEqual(int(frame["frame.len"]), 60)
        return {int(frame["infiniband.bth.opcode"]) for frame in frames}

    def test_every_service_dissects(self) -> None:
        entries = [flow(operation, size, type=service, sl=3)
                   for service, operations in (("rc", ("send", "write", "read")),
                                               ("uc", ("send", "write")))
                   for operation in operations for size in (0, 5, 9001)]
        entries += [flow("fetch_add", 8, sl=3), flow("send", 100, type="ud", sl=3)]
        frames = capture({}, traffic={f"t{i}": entry for i, entry in enumerate(entries)})
        messages = {0, 1, 2, 4, 6, 7, 8, 10}
        self.assertEqual(self.sound_opcodes(frames),
                         {*messages, *range(0x0C, 0x13), 0x14, *(0x20 + m for m in messages), 0x64})
        self.assertEqual({(f["ip.src"], f["eth.dst"], f["ip.dsfield.dscp"]) for f in frames},
                         {("10.0.0.1", "02:00:0a:00:00:02", "24"),
                          ("10.0.0.2", "02:00:0a:00:00:01", "24")})

    def test_set_up_names_gids_and_a_group_has_its_own_mac(self) -> None:
        steps = [{"post": "send", "qp": "d", "group": "g", "local": "m", "length": 64},
                 {"poll": "d"}]
        frames = capture({"multicast": {"g": {}}}, memory={"m": {"host": "h0", "size": 64}},
                         connections={"c": {"between": ["h1", "h2"], "setup": "cm"},
                                      "d": {"between": ["h0", "h1"], "type": "ud"}},
                         programs={"p": {"host": "h0", "steps": steps}})
        self.assertEqual((self.sound_opcodes(frames), len(frames)), ({0x64}, 4))
        self.assertIn("10.0.0.2", [f["infiniband.cm.req.prim_localgid_ipv4"] for f in frames])
        self.assertIn(("239.0.0.1", "01:00:5e:00:00:01"),
                      [(frame["ip.dst"], frame["eth.dst"]) for frame in frames])

    def test_a_cnp_has_16_bytes(self) -> None:
        frames = capture({"congestion_control": {"kmin": 0, "kmax": 0}},
                         traffic={"t": {"pattern": "incast", "to": "h0", "size": "64KiB"}})
        self.assertIn(0x81, self.sound_opcodes(frames))
        self.assertEqual({f["frame.len"] for f in frames if f["infiniband.bth.opcode"] == "129"},
                         {str(14 + 20 + 8 + 12 + 16 + 4)})


if __name__ == "__main__":
    if not shutil.which("tshark"):
        print("SKIPPED: there is no tshark")
        sys.exit(77)
    unittest.main()
