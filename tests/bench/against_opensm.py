#!/usr/bin/env python3
"""Prints the table of results/routing.md: ibtwin's engines beside OpenSM's, run over ibsim.

Usage: against_opensm.py IBTWIN [IBNETDISCOVER_FILE_OF_A_FAT_TREE]...
"""

import contextlib
import itertools
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]
TOLERANCE = 1.1


@dataclass
class Fabric:
    name: str
    settings: Json
    is_tree: bool


@dataclass
class Quality:
    mean_path: float
    longest_path: int
    busiest: int
    lanes: int
    flaw: str


def tree(radix: int, levels: int, *cuts: tuple[str, str]) -> Json:
    return {
        "topology": {"kind": "fat_tree", "radix": radix, "levels": levels},
        "changes": [{"remove": cut} for cut in cuts],
    }


def torus(*dimensions: int) -> Json:
    return {"topology": {"kind": "torus", "dimensions": dimensions, "hosts_per_switch": 2}}


def random_graph(count: int, seed: int) -> Json:
    """A random tree, as many random cables again, and one to four hosts on each switch."""
    draw = random.Random(seed)
    cables = [(draw.randrange(at), at) for at in range(1, count)]
    cables += draw.sample(list(itertools.combinations(range(count), 2)), count)
    homes = [at for at in range(count) for _ in range(draw.randint(1, 4))]
    links = [(f"h{host}", f"s{at}") for host, at in enumerate(homes)]
    links += [(f"s{a}", f"s{b}") for a, b in cables]
    return {
        "topology": {
            "kind": "custom",
            "hosts": [f"h{host}" for host in range(len(homes))],
            "switches": [f"s{at}" for at in range(count)],
            "links": [{"between": link} for link in links],
        }
    }


def generated_fabrics() -> list[Fabric]:
    cuts_of_2 = [("leaf0", "spine0"), ("leaf0", "spine1"), ("leaf3", "spine5"), ("leaf9", "spine0")]
    cuts_of_3 = [("leaf0", "spine0"), ("leaf9", "spine10")]
    cuts_of_3 += [("spine5", "core4"), ("spine30", "core9")]
    dragonfly = {"groups": 9, "switches_per_group": 4, "hosts_per_switch": 2, "global_links": 2}
    return [
        Fabric("Tree, radix 16, 2 levels", tree(16, 2), True),
        Fabric("The same less 4 cables", tree(16, 2, *cuts_of_2), True),
        Fabric("Tree, radix 8, 3 levels", tree(8, 3), True),
        Fabric("The same less 4 cables", tree(8, 3, *cuts_of_3), True),
        Fabric("Ring of 7", torus(7), False),
        Fabric("Torus 6 × 6", torus(6, 6), False),
        Fabric("Torus 4 × 4 × 4", torus(4, 4, 4), False),
        Fabric("Dragonfly, 9 groups of 4", {"topology": {"kind": "dragonfly", **dragonfly}}, False),
        Fabric("Random, 16 switches", random_graph(16, 1), False),
        Fabric("Random, 40 switches", random_graph(40, 2), False),
    ]


def output_of(*command: str | Path, env: dict[str, str] | None = None) -> str:
    """Exit status 1 from ibtwin only says that it found something wrong with the fabric."""
    done = subprocess.run(
        command, env=env, capture_output=True, text=True, timeout=300, check=False
    )
    if done.returncode not in (0, 1):
        sys.exit(f"{command[0]} {command[1]} failed: {done.stderr}")
    return done.stdout


@contextlib.contextmanager
def simulated(net: Path) -> Iterator[dict[str, str]]:
    """Runs ibsim on a socket of its own, and gives the environment for its clients."""
    socket = f"ibtwin-{net.parent.name}"
    folder = str(net.parent)
    env = {**os.environ, "IBSIM_SOCKNAME": socket, "OSM_CACHE_DIR": folder, "OSM_TMP_DIR": folder}
    quiet = subprocess.DEVNULL
    command = ["ibsim", "-s", "-n", str(net)]
    with subprocess.Popen(command, env=env, stdin=quiet, stdout=quiet, stderr=quiet) as ibsim:
        try:
            while f"@{socket}:ctl" not in Path("/proc/net/unix").read_text():
                if ibsim.poll() is not None:
                    sys.exit("ibsim refused the topology")
                time.sleep(0.05)
            yield env
        finally:
            ibsim.kill()


def quality_of(routing: Json, lanes: int) -> Quality:
    """Tables do not hold SLs, so a loop in them means nothing when they use several lanes."""
    flaw = "loop" if routing["credit_loop"] and lanes == 1 else ""
    return Quality(
        routing["mean_path"],
        routing["longest_path"],
        routing["max_routes_per_link"],
        lanes,
        "unreachable pairs" if routing["unreachable_pairs"] else flaw,
    )


def roots_of(net_text: str, is_tree: bool) -> list[str]:
    """A tree's switches furthest from the hosts, or else the first switch."""
    neighbours = {
        found[1]: set(re.findall(r'^\[\d+\]\s*"([SH]-\w+)"', block, re.MULTILINE))
        for block in net_text.split("\n\n")
        if (found := re.search(r'^Switch\s+\d+\s+"(S-\w+)"', block, re.MULTILINE))
    }
    if not is_tree:
        return [min(neighbours)]
    level = {at for at, peers in neighbours.items() if any(peer[0] == "H" for peer in peers)}
    seen = set(level)
    while above := {at for at, peers in neighbours.items() if peers & level} - seen:
        level = above
        seen |= above
    return sorted(level)


def route_by_opensm(
    ibtwin: str, net_text: str, engine: str, root_ids: list[str]
) -> Quality | None:
    """None if the engine refuses the fabric."""
    with tempfile.TemporaryDirectory() as name, contextlib.chdir(name):
        net, roots, log, found, tables = (
            Path(name, file) for file in ("net", "roots", "log", "found", "tables")
        )
        net.write_text(net_text)
        roots.write_text("".join(f"0x{root[2:]}\n" for root in root_ids))
        options = ["-Q"] if engine == "dfsssp" else ["-a", str(roots)] if root_ids else []
        with simulated(net) as env:
            output_of("ibsim-run", "opensm", "-o", "-e", "-R", engine, "-f", log, *options, env=env)
            found.write_text(output_of("ibsim-run", "ibnetdiscover", env=env))
            tables.write_text(output_of("ibsim-run", "dump_fts", env=env))
        if f"{engine} tables configured" not in log.read_text():
            reason = re.search(r"ERR \w+: .*", log.read_text())
            print(f"OpenSM's {engine} refuses: {reason[0] if reason else ''}", file=sys.stderr)
            return None
        lanes = re.search(r"Virtual Lanes needed: (\d+)", log.read_text())
        if engine == "dfsssp" and not lanes:
            sys.exit("OpenSM's log does not say how many lanes dfsssp needed")
        checked = json.loads(output_of(ibtwin, "check", found, "--tables", tables, "--json"))
        return quality_of(checked["routing"], int(lanes[1]) if lanes else 1)


def row_of(ours: Quality, theirs: Quality | None) -> list[str]:
    if not theirs:
        return [
            f"{ours.mean_path:.2f} / –",
            f"{ours.longest_path} / –",
            f"{ours.busiest} / –",
            f"{ours.lanes} / –",
            "OpenSM refuses",
        ]
    cells = []
    for field, form in ("mean_path", ".2f"), ("longest_path", ""), ("busiest", ""), ("lanes", ""):
        mine, other = getattr(ours, field), getattr(theirs, field)
        cell = f"{mine:{form}} / {other:{form}}"
        cells.append(f"**{cell}**" if mine > TOLERANCE * other else cell)
    return [*cells, f"{ours.flaw or '–'} / {theirs.flaw or '–'}"]


def compare(ibtwin: str, fabric: Fabric, scenario: Path) -> None:
    scenario.write_text(json.dumps({"version": 1, "fabric": fabric.settings}))
    net_text = output_of(ibtwin, "show", "ibnetdiscover", scenario)
    roots = roots_of(net_text, fabric.is_tree)
    label = fabric.name
    for engine in "minhop", "updn", "ftree", "dfsssp":
        if engine == "ftree" and not fabric.is_tree:
            continue
        checked = json.loads(output_of(ibtwin, "check", scenario, "--routing", engine, "--json"))
        ours = quality_of(checked["routing"], checked["routing"]["sls"])
        theirs = route_by_opensm(ibtwin, net_text, engine, roots if engine == "updn" else [])
        if engine == "ftree" and not theirs:
            theirs = route_by_opensm(ibtwin, net_text, engine, roots)
        print(f"| {' | '.join([label, f'`{engine}`', *row_of(ours, theirs)])} |", flush=True)
        label = ""


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    ibtwin, *files = (Path(word).resolve() for word in sys.argv[1:])
    real = [
        Fabric(f"`{file.name}`", {"topology": {"kind": "file", "path": str(file)}}, True)
        for file in files
    ]
    print("| Fabric | Engine | Mean path | Longest path | Busiest link | Lanes | Flaw |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for fabric in generated_fabrics() + real:
            compare(str(ibtwin), fabric, Path(folder, "scenario.json"))


if __name__ == "__main__":
    main()
