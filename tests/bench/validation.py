#!/usr/bin/env python3
"""Writes results/validation.md and its plots: the model against the figures in hardware.json.

Usage: validation.py IBTWIN
"""

import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from validation_plot import Curve, plot

Json = dict[str, Any]
ROOT = Path(__file__).resolve().parents[2]
PROFILES = ("connectx-3", "connectx-5", "connectx-6", "connectx-7")
TITLES = {"write": "RDMA_Write", "read": "RDMA_Read", "send": "Send", "atomic": "Atomic"}
PAIR = [["h0", "h1"]]


@dataclass
class Run:
    site: Json
    settings: Json

    @property
    def test(self) -> str:
        return str(self.settings["test"])

    @property
    def operation(self) -> str:
        return self.test.split("_")[1]

    @property
    def is_latency(self) -> bool:
        return self.test.endswith("_lat")

    @property
    def results(self) -> list[float]:
        return list(self.settings["results"])

    @property
    def sizes(self) -> list[int]:
        return [self.settings["first_size"] << i for i in range(len(self.results))]

    def as_printed(self) -> str:
        lines = [f"{TITLES[self.operation]} {'Latency' if self.is_latency else 'BW'} Test"]
        labels = {"mtu": "Mtu", "inline": "Max inline data", "cq_mod": "CQ Moderation"}
        lines += [f"{text} : {self.settings[key]}" for key, text in labels.items()
                  if key in self.settings]
        lines += ["#bytes #iterations "
                  + ("t_typical[usec]" if self.is_latency else "BW average[Gb/sec]")]
        lines += [f"{size} 1000 {value:.6f}" for size, value in zip(self.sizes, self.results)]
        return "\n".join(lines) + "\n"

    def errors(self, model: list[float]) -> list[float]:
        return [got / want - 1 for got, want in zip(model, self.results)]


@dataclass
class Simulator:
    program: str
    folder: Path

    def output(self, *words: str) -> str:
        done = subprocess.run([self.program, *words], capture_output=True, text=True, check=False)
        if done.returncode:
            sys.exit(f"ibtwin {words[0]} failed:\n{done.stderr}")
        return done.stdout

    def call(self, *words: str) -> Json:
        return dict(json.loads(self.output(*words)))

    def run(self, speed: str, hca: str | Json, switches: int = 1, clients: int = 1,
            **sections: Json) -> Json:
        topology = {"kind": "star", "hosts": 1 + clients} if switches else {"kind": "direct"}
        path = self.folder / "case.json"
        path.write_text(json.dumps({"fabric": {"topology": topology, "link": {"speed": speed}},
                                    "hca": hca, **sections}))
        return self.call("run", str(path), "--json", "--out", str(self.folder / "out"))

    def traffic(self, speed: str, hca: str | Json, switches: int = 1, **entry: Any) -> Json:
        summary = self.run(speed, hca, switches, traffic={"t": {"pairs": PAIR, **entry}})
        return dict(summary["traffic"]["t"])

    def repeat(self, run: Run, hca: str | Json) -> list[float]:
        extras = {key: run.settings[key] for key in ("inline", "cq_mod") if key in run.settings}
        results = [self.traffic(run.site["speed"], hca, run.site["switches"], pattern="perftest",
                                test=run.test, size=size, **extras,
                                count=5 if run.is_latency else min(1000, (64 << 20) // size),
                                connection={"path_mtu": run.settings["mtu"]})
                   for size in run.sizes]
        return [r["latency_ns"]["p50"] / 1000 if run.is_latency else r["gbps"] for r in results]

    def calibrate(self, runs: list[Run], base: str) -> Json:
        path = self.folder / "perftest.txt"
        path.write_text("".join(run.as_printed() for run in runs))
        site = runs[0].site
        return self.call("calibrate", str(path), "--base", base, "--speed", site["speed"],
                         "--switches", str(site["switches"]))


def table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(row) + " |" for row in (headings, *rows)]
    return "\n".join([lines[0], "|" + "---|" * len(headings), *lines[1:]])


def signed(error: float, decimals: int = 0) -> str:
    rounded = round(100 * error, decimals)
    return f"{rounded:+.{decimals}f}%" if rounded else "0%"


def magnitudes(errors: list[float]) -> list[float]:
    return [abs(error) for error in errors]


def typical(errors: list[float]) -> str:
    return f"{statistics.median(magnitudes(errors)):.1%}"


def worst(run: Run, errors: list[float]) -> str:
    error, size = max(zip(errors, run.sizes), key=lambda pair: abs(pair[0]))
    return f"{signed(error)} at {size:,} B"


def draw(site: Json, runs: list[Run], models: list[list[float]]) -> list[str]:
    images = []
    for is_latency, kind, unit in ((True, "latency", "µs"), (False, "bandwidth", "Gb/s")):
        curves = [Curve(run.operation, run.sizes, run.results, model)
                  for run, model in zip(runs, models)
                  if run.is_latency == is_latency and len(model) > 1]
        if curves:
            name = f"validation/{site['name']}-{kind}.svg"
            title = f"{site['name']}: {kind} in {unit}, {site['speed']}, {site['profile']}"
            (ROOT / "results" / name).write_text(plot(title, curves), encoding="utf-8")
            images.append(f"![{title}]({name})")
    return images


def compare_runs(simulator: Simulator, sites: list[Json]) -> dict[str, str]:
    rows, images, everything, calibrated, plateaus = [], [], [], [], []
    for site in sites:
        runs = [Run(site, settings) for settings in site["runs"]]
        models = [simulator.repeat(run, site["profile"]) for run in runs]
        fitted = simulator.calibrate(runs, site["profile"])
        images += draw(site, runs, models)
        for run, model in zip(runs, models):
            errors, residuals = run.errors(model), run.errors(simulator.repeat(run, fitted))
            everything += errors
            calibrated += residuals
            has_plateau = not run.is_latency and run.sizes[-1] >= 1 << 20
            plateaus += errors[-1:] * has_plateau
            rows.append([site["name"], f"`{run.test}`", str(len(errors)), typical(errors),
                         worst(run, errors), signed(errors[-1], 1) if has_plateau else "",
                         typical(residuals)])
    headings = ["Site", "Test", "Sizes", "Median error", "Worst", "At 8 MiB", "Median, calibrated"]
    return {"runs": table(headings, rows), "plots": "\n".join(images),
            "count": str(len(everything)), "median": typical(everything),
            "ninth_decile": f"{statistics.quantiles(magnitudes(everything), n=10)[-1]:.0%}",
            "calibrated": typical(calibrated),
            "plateau": f"{max(magnitudes(plateaus)):.1%}"}


def held_out(simulator: Simulator, site: Json, base: str) -> str:
    runs = [Run(site, settings) for settings in site["runs"] if len(settings["results"]) > 1]
    rows = []
    for operation in (None, "write", "send", "read"):
        given = [run for run in runs if run.operation == operation]
        hca: str | Json = simulator.calibrate(given, base) if given else base
        cells = ["" if run in given else typical(run.errors(simulator.repeat(run, hca)))
                 for run in runs]
        rows.append([f"`ib_{operation}_lat` and `_bw`" if given else "Nothing", *cells])
    return table(["Fitted to", *(f"`{run.test[3:]}`" for run in runs)], rows)


def other_figures(simulator: Simulator) -> str:
    def millions(profile: str, clients: int = 1, **entry: Any) -> float:
        pairs = [[f"h{1 + client}", "h0"] for client in range(clients)]
        summary = simulator.run("4xNDR", profile, 1, clients, hosts={"*": {"cores": 32}},
                                traffic={"t": {"pairs": pairs, **entry}})
        return float(summary["traffic"]["t"]["gbps"]) * 125 / int(entry["size"])

    def flood(profile: str, **entry: Any) -> float:
        """With so many threads that the adapter is the limit."""
        return millions(profile, pattern="pairs", size=16, threads=32, duration="2ms", **entry)

    def atomics(profile: str) -> float:
        return millions(profile, 16, pattern="perftest", test="ib_atomic_bw", size=8)

    def writes(profile: str) -> float:
        return flood(profile, qps=32, depth=128, post_list=16, cq_mod=16)

    def reads(qps: int) -> float:
        return flood("connectx-5", op="read", qps=qps, depth=2)

    post = {"post": "fetch_add", "qp": "c", "local": "old", "remote": "counter", "add": 1}
    steps = [{"repeat": 128, "do": [post]}, {"poll": "c", "count": 128}]
    one_address = simulator.run(
        "4xEDR", "connectx-5", connections={"c": {"between": PAIR[0]}},
        memory={"old": {"host": "h0", "size": 8}, "counter": {"host": "h1", "size": 8}},
        programs={"p": {"host": "h0", "steps": [{"measure": "all", "do": steps}]}})
    read = simulator.traffic("4xFDR", "connectx-3", pattern="perftest", test="ib_read_lat", size=32)
    direct = simulator.traffic("4xHDR", "connectx-6", 0, pattern="perftest", test="ib_write_lat")
    bus = simulator.traffic("4xHDR", "connectx-5", pattern="perftest", test="ib_write_bw",
                            count=1000)
    atc, nsdi = "Kalia et al., ATC 2016", "Kalia et al., NSDI 2019"
    figures = [
        ("Read latency through one switch, `connectx-3` on FDR, µs", 1.7,
         read["latency_ns"]["p50"] / 1000, f"{nsdi}. Not fitted"),
        ("Latency with no switch, `connectx-6`, µs", 0.6, direct["latency_ns"]["p50"] / 1000,
         "The maker's brief, for the adapter alone. Not fitted: the profile includes its hosts"),
        ("DMA reads over PCIe Gen3 x16, MB/s", 13443, bus["gbps"] * 125,
         f"{atc}. Follows from the bus's headers"),
        ("Atomics at one address, `connectx-5`, million/s", 2.24,
         128e3 / one_address["measures"]["all"]["latency_ns"]["max"],
         f"{atc}, on Connect-IB. An input"),
        ("Atomics at many addresses, 16 clients, `connectx-3`, million/s", 2.7,
         atomics("connectx-3"), f"{atc}. An input"),
        ("Atomics at many addresses, 16 clients, `connectx-5`, million/s", 52,
         atomics("connectx-5"), f"{atc}, on Connect-IB. An input that is not reached, since in "
         "the model an atomic that waits for its address holds up those behind it"),
        ("Small Writes from 32 threads, `connectx-5`, million/s", 122, writes("connectx-5"),
         f"{atc}, on Connect-IB. An input"),
        ("Small Writes from 32 threads, `connectx-6`, million/s", 215, writes("connectx-6"),
         "The maker's brief. An input"),
        ("Small Reads from 32 threads, `connectx-5`: 5,000 QPs ÷ 500", 0.5,
         reads(5000) / reads(500), f"{nsdi}: about half. Fitted"),
    ]
    return table(["Figure", "Published", "Model", "Error", "Source, and its part in the model"],
                 [[name, f"{want:,g}", f"{got:,.0f}" if got > 99 else f"{got:.3g}",
                   signed(got / want - 1), source] for name, want, got, source in figures])


def profile_figures(simulator: Simulator) -> str:
    cells: dict[str, list[str]] = {}
    for profile in PROFILES:
        for line in simulator.output("show", "adapter", profile).splitlines()[1:]:
            key, value, mark = line.split()[:3]
            cells.setdefault(key, []).append(f"{value}, {mark}")
    return table(["Key", *(f"`{profile}`" for profile in PROFILES)],
                 [[f"`{key}`", *row] for key, row in cells.items()])


def main() -> None:
    if len(sys.argv) != 2 or not Path(sys.argv[1]).is_file():
        sys.exit(__doc__)
    here = Path(__file__).parent
    sites = json.loads((here / "hardware.json").read_text())["sites"]
    (ROOT / "results/validation").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        simulator = Simulator(str(Path(sys.argv[1]).resolve()), Path(folder))
        page = (here / "validation.md.in").read_text(encoding="utf-8").format(
            other_figures=other_figures(simulator), profiles=profile_figures(simulator),
            held_out=held_out(simulator, sites[0], "connectx-6"), **compare_runs(simulator, sites),
            sources=table(["Site", "Links", "Adapter", "Source", "Caveat"],
                          [[site[key] for key in ("name", "speed", "adapter", "source", "caveat")]
                           for site in sites]))
    (ROOT / "results/validation.md").write_text(page, encoding="utf-8")
    print("wrote results/validation.md and results/validation/")


if __name__ == "__main__":
    main()
