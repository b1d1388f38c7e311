"""What the benchmarks share: running one whole process, and the scenario that they start from."""
import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]


@dataclass
class Usage:
    seconds: float  # by the wall clock
    megabytes: float  # the peak of resident memory
    output: str
    system_seconds: float = 0  # of CPU time, in the kernel


def measure(command: list[str], folder: Path) -> Usage:
    log, peak = folder / "output.txt", folder / "peak.txt"
    # A child of ours would start with our own peak memory, so GNU time stands between.
    timed = ["time", "-f", "%M %S", "-o", str(peak), *command]
    with log.open("w") as output:
        start = time.perf_counter()
        status = subprocess.call(timed, cwd=folder, stdout=output, stderr=subprocess.STDOUT)
        seconds = time.perf_counter() - start
    if status:
        sys.exit(f"{' '.join(command)} exited with {status}:\n{log.read_text()[-2000:]}")
    kibibytes, system_seconds = map(float, peak.read_text().split())
    return Usage(seconds, kibibytes * 1024 / 1e6, log.read_text(), system_seconds)


def run_command(program: str, scenario: Json, folder: Path, *options: str) -> list[str]:
    """Saves the scenario in the folder. The results will be in its `out`."""
    (folder / "scenario.json").write_text(json.dumps(scenario))
    return [os.path.abspath(program), "run", "scenario.json", "--out=out", "--quiet", *options]


def summary_in(folder: Path) -> Json:
    summary: Json = json.loads((folder / "out/summary.json").read_text())
    return summary


def on_tree(radix: int, traffic: Json) -> Json:
    """A full three-level tree of 100 Gb/s, 1 us cables, with an ACK for every packet."""
    return {"fabric": {"topology": {"kind": "fat_tree", "radix": radix, "levels": 3},
                       "link": {"speed": "4xEDR", "delay": "1us", "efficiency": 1}},
            "hca": {"profile": "ideal", "ack_every": 1},
            "traffic": {"t": traffic}}
