"""Opens reports in headless Chromium. Usage: test_page.py PROGRAM [TEST]..."""
import csv
import json
import math
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any

from browser import Browser, find_chromium

SCENARIOS = Path(__file__).resolve().parents[3] / "scenarios"
SKIPPED = 77
VISIBLE = "e.checkVisibility({visibilityProperty: true})"
FULL_GBPS = 100 * 4096 / 4122  # each 4,096 bytes have 26 of headers


def ideal(topology: dict[str, Any], **traffic: Any) -> dict[str, Any]:
    return {"hca": {"profile": "ideal"}, "traffic": {"t": {"size": "64KiB", **traffic}},
            "fabric": {"topology": topology, "link": {"speed": "4xEDR", "efficiency": 1}}}


INCAST = ideal({"kind": "star", "hosts": 5}, pattern="incast", to="h0", size="1MiB", count=2)


class Page(unittest.TestCase):
    program: str
    browser: Browser

    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.page = self.folder / "out" / "report.html"
        self.browser.problems.clear()

    def tearDown(self) -> None:
        self.browser.value("0")  # which gathers the events that are still under way
        self.assertEqual(self.browser.problems, [])

    def call(self, command: str, scenario: Any, *options: str) -> str:
        file = self.folder / "s.json"
        file.write_text((SCENARIOS / f"{scenario}.json").read_text() if isinstance(scenario, str)
                        else json.dumps(scenario))
        done = subprocess.run([self.program, command, file, "--out", self.page.parent, *options],
                              capture_output=True, text=True, check=False)
        self.assertIn(done.returncode, (0, 1), done.stderr)
        return done.stdout

    def show(self, command: str, scenario: Any, *options: str) -> str:
        printed = self.call(command, scenario, *options)
        self.browser.open(self.page)
        self.assertEqual(self.browser.requests, [self.page.resolve().as_uri()])
        return printed

    def texts(self, selector: str) -> Any:
        return self.browser.each(selector, "e.textContent.trim()")

    def places(self, selector: str) -> Any:
        """The middle of each match."""
        return self.browser.each(selector, "(b => [b.x + b.width / 2, b.y + b.height / 2])"
                                 "(e.getBoundingClientRect())")

    def switch_places(self) -> dict[str, Any]:
        names = [title.split(":")[0] for title in self.texts("#load .switches title")]
        return dict(zip(names, self.places("#load .switches path")))

    def value_at(self, chart: int, y: float) -> float:
        """What a height in the viewBox reads as on a linear axis of plain numbers."""
        labels = self.browser.each(f"figure:nth-child({chart}) text.end",
                                   "[Number(e.textContent), e.y.baseVal[0].value - 4]")
        (low, low_y), (high, high_y) = labels[0], labels[-1]
        return float(low + (high - low) * (y - low_y) / (high_y - low_y))

    def test_errors_would_be_noticed(self) -> None:
        self.call("run", INCAST)
        sound = self.page.read_text()
        for fault in ("<script>missing()</script>", "<script>console.error(1)</script>",
                      '<svg><path d="Mnan 0"/></svg>'):
            self.page.write_text(sound.replace("</main>", fault + "</main>"))
            self.browser.open(self.page)
            self.browser.value("0")
            self.assertTrue(self.browser.problems, fault)
        self.browser.problems.clear()

    def test_the_ladder_steps(self) -> None:
        self.show("run", "lessons/go-back-n")
        steps = self.browser.each("#ladder .step", "Number(e.dataset.step)")
        last = max(steps)

        def check(step: int) -> None:
            self.assertEqual(self.browser.each(".step", VISIBLE), [s <= step for s in steps])
            caption = self.texts(f'#ladder .step[data-step="{step}"] > title')[:1]
            self.assertEqual(self.texts("#ladder output"),
                             [": ".join([f"Step {step} of {last}", *caption])])

        self.assertGreater(last, 5)
        check(last)
        for button, step in (("Home", 0), ("ArrowLeft", 0), ("ArrowRight", 1), ("ArrowRight", 2),
                             ("ArrowLeft", 1), ("End", last), ("Home", 0)):
            self.browser.click(f"[data-go={button}]")
            check(step)
        for step in range(1, last + 2):
            self.browser.press("ArrowRight")
            check(min(step, last))
        for key, step in (("ArrowLeft", last - 1), ("Home", 0), ("End", last)):
            self.browser.press(key)
            check(step)

    def test_an_incast_shows_its_hot_spot(self) -> None:
        self.show("run", INCAST)
        self.assertTrue(self.texts("main > :first-child h1")[0].startswith("ok: 8 messages"))
        self.assertEqual(self.texts("#load tbody tr:first-child td"),
                         ["1", "s0[1] -> h0[1]", "4xEDR", "100%", "0%"])
        self.assertEqual(self.texts("#load .lines .h10"), ["s0[1] -> h0[1]: load 100%, stalled 0%"])
        self.assertEqual(len(self.texts("#load .lines .h3")), 4)  # a quarter for each sender
        middle_y = self.browser.each("figure:first-child .chart .curve",
                                     "e.getPointAtLength(e.getTotalLength() / 2).y")[0]
        self.assertAlmostEqual(self.value_at(1, middle_y), FULL_GBPS, delta=1)
        self.assertEqual(self.browser.each(".view", VISIBLE), [True, False])
        self.browser.click("#by-stalls")
        self.assertEqual(self.browser.each(".view", VISIBLE), [False, True])
        self.assertEqual(sorted(self.texts("#stalls td:nth-child(2)")),
                         [f"h{i}[1] -> s0[{i + 1}]" for i in range(1, 5)])
        width = self.browser.box("#stalls .map")["width"]
        self.browser.each(".zoom select",
                          "(e.value = 4, e.dispatchEvent(new Event('change', {bubbles: true})))")
        self.assertAlmostEqual(self.browser.box("#stalls .map")["width"] / width, 4, delta=0.1)
        self.browser.click("#stalls tbody tr")

    def test_it_is_whole_without_script_and_on_paper(self) -> None:
        self.browser.call("Emulation.setScriptExecutionDisabled", value=True)
        self.addCleanup(self.browser.call, "Emulation.setScriptExecutionDisabled", value=False)
        self.show("run", "lessons/go-back-n")
        self.assertEqual(set(self.browser.each(".step, .chart", VISIBLE)), {True})
        self.assertEqual(self.browser.each(".controls, .zoom", VISIBLE), [False, False])
        self.browser.click("#by-stalls")
        self.assertEqual(self.browser.each(".view", VISIBLE), [False, True])
        self.browser.call("Emulation.setEmulatedMedia", media="print")
        self.addCleanup(self.browser.call, "Emulation.setEmulatedMedia", media="")
        self.assertEqual(self.browser.each(".view", VISIBLE), [True, True])

    def test_a_stall_shows_its_cycle(self) -> None:
        for name in ("bugs/credit-grant-deadlock", "bugs/torus-minhop"):
            summary = json.loads(self.show("run", name, "--json"))
            self.assertEqual(self.browser.each("main > *", "e.id")[:3],
                             ["verdict", "findings", "stall"])
            self.assertEqual(self.texts(".finding code"), [f["code"] for f in summary["findings"]])
            self.assertEqual(self.texts(".cycle g > text:not(.number)"), summary["stall"]["cycle"])
            self.assertEqual(len(self.texts(".cycle .arc")), len(summary["stall"]["cycle"]))

    def test_each_shape_has_its_layout(self) -> None:
        def rows(topology: dict[str, Any], axis: int = 1) -> list[list[str]]:
            self.show("run", ideal(topology, pattern="pairs", pairs=[["h0", "h1"]]))
            places = self.switch_places()
            levels = sorted({round(place[axis]) for place in places.values()})
            return [sorted(name for name in places if round(places[name][axis]) == level)
                    for level in levels]

        self.assertEqual([{name.rstrip("0123456789") for name in row} for row in rows(
            {"kind": "fat_tree", "radix": 4, "levels": 3})], [{"core"}, {"spine"}, {"leaf"}])
        self.assertEqual(rows({"kind": "torus", "dimensions": [3, 3]}),
                         [["s0", "s1", "s2"], ["s3", "s4", "s5"], ["s6", "s7", "s8"]])
        rows({"kind": "dragonfly", "groups": 5, "switches_per_group": 4, "global_links": 1,
              "hosts_per_switch": 1})
        places = self.switch_places()
        for i in range(20):
            nearest = sorted(range(20), key=lambda j: math.dist(places[f"s{i}"], places[f"s{j}"]))
            self.assertEqual({j // 4 for j in nearest[:3]}, {i // 4})

    def test_cabled_switches_of_an_irregular_fabric_are_neighbours(self) -> None:
        cables = ["ac", "ce", "eb", "bd", "df", "fa", "ag", "gc"]
        self.show("run", ideal({
            "kind": "custom", "hosts": [f"h{s}" for s in "abcdefg"], "switches": list("abcdefg"),
            "links": [{"between": list(pair)} for pair in cables]
            + [{"between": [f"h{s}", s]} for s in "abcdefg"]}, pattern="all_to_all"))
        places = self.switch_places()
        for name in places:
            nearest = sorted(places, key=lambda other: math.dist(places[name], places[other]))[1]
            self.assertTrue({name + nearest, nearest + name} & set(cables), name)

    def test_a_small_map_names_every_node(self) -> None:
        hosts = [f"compute-node-{i:02}" for i in range(30)]
        star = {"kind": "custom", "hosts": hosts, "switches": ["s"],
                "links": [{"between": [host, "s"]} for host in hosts]}
        self.show("run", ideal(star, pattern="incast", to=hosts[0]))
        self.assertEqual(self.texts("#load .name"), [*hosts, "s"])
        self.show("run", "lessons/congestion")
        self.assertEqual(sorted(self.texts("#load .name")),
                         ["dst", "e1", "e2", "east", "hot", "src", "w1", "w2", "west"])

    def test_no_arrow_crosses_a_label(self) -> None:
        crossed = """(box => [...document.querySelectorAll('.step path[stroke-width="1.5"]')].some(
            arrow => Array.from({length: 400}, (_, i) => arrow.getPointAtLength(
                arrow.getTotalLength() * i / 400).matrixTransform(
                    e.getCTM().inverse().multiply(arrow.getCTM()))).some(
                at => at.x > box.x && at.x < box.x + box.width && Math.abs(at.y) < 4))
            )(e.getBBox())"""
        for lesson, option in (("read-depth", "--variant=four"), ("counter", "--quiet")):
            self.show("run", f"lessons/{lesson}", option)
            self.assertEqual(self.browser.each(".step .label", crossed), 8 * [False], lesson)

    def test_users_text_stays_text(self) -> None:
        name = "=1+1</title></svg><script>x()</script><i a='\"&amp;%s"
        topology = {"kind": "custom", "hosts": [name, "@h"], "switches": ["-" + name],
                    "links": [{"between": [host, "-" + name]} for host in (name, "@h")]}
        scenario = {**ideal(topology), "description": name + "\x1bc\u202e",
                    "traffic": {name: {"pattern": "all_to_all"}}}
        for command, options, shown in (
                ("run", ["--trace=packets"], "#verdict p:nth-child(2)"),
                ("sweep", ["--vary", "description=+\x1bc\u202e,<script>x()</script>"], "td")):
            printed = self.show(command, scenario, *options)
            self.assertNotIn("\x1b", printed)
            self.assertIn("\\x1bc\\xe2\\x80\\xae", self.texts(shown)[0])
            self.assertIn(name, "".join(self.texts("th, figcaption")))
            self.assertEqual((len(self.texts("script")), self.texts("i[a]")), (1, []))
            for table in self.page.parent.glob("*.csv"):
                cells = [cell for row in csv.reader(table.read_text().splitlines()) for cell in row]
                self.assertEqual([c for c in cells if c.startswith(tuple("=+-@"))], [], table.name)

    def test_a_sweep_draws_its_curves(self) -> None:
        self.show("sweep", INCAST, "--vary", "fabric.topology.hosts=5,2,3", "--seeds", "2",
                  "--vary", "fabric.link.speed=4xEDR,4xHDR",
                  "--require", "traffic.t.flow_gbps.mean>110")
        chart = "figure:first-child"
        self.assertEqual(self.texts(f"{chart} b"), ["traffic.t.flow_gbps.mean"])
        self.assertEqual(self.texts(f"{chart} .legend span"),
                         ["fabric.link.speed=4xEDR", "fabric.link.speed=4xHDR"])
        self.assertEqual(self.texts(f"{chart} text.mid")[:3], ["2", "3", "5"])
        heights = self.browser.each(f"{chart} .c0 > g", "e.transform.baseVal[0].matrix.f")
        self.assertEqual(len(heights), 3)
        for y, senders in zip(heights, (1, 2, 4)):
            self.assertAlmostEqual(self.value_at(1, y), FULL_GBPS / senders, delta=1.5)
        rule_y = self.browser.each(f"{chart} .rule", "e.getBBox().y")[0]
        self.assertAlmostEqual(self.value_at(1, rule_y), 110, delta=0.5)
        self.assertEqual(len(self.texts(f"{chart} .cross")), 5)
        self.assertRegex(self.texts(f"{chart} g:has(> .ring)")[0], "hosts=2, .*speed=4xHDR")
        self.assertEqual(self.texts(".cheapest td")[:2], ["2", "4xHDR"])

    def test_exploring_shows_the_failure(self) -> None:
        self.show("explore", "bugs/write-passes-read", "--set", "choices=null", "--runs", "200")
        self.assertTrue(self.texts("h1")[0].startswith("assertion_failed"))
        self.assertIn("write_passed_read", self.texts(".finding code"))
        self.assertTrue(self.texts("#ladder .step"))

    def test_a_large_fabric_stays_small(self) -> None:
        self.show("run", ideal({"kind": "fat_tree", "radix": 26, "levels": 3},
                               pattern="permutation", size=4096))
        self.assertLess(self.page.stat().st_size, 3e6)
        self.assertEqual(self.texts("#topology > .table td:nth-child(2)"), [str(26**3 // 4)] * 6)
        self.assertEqual(self.texts("#ladder"), [])

    def test_it_repeats_and_can_be_left_out(self) -> None:
        for command, scenario in (("run", "lessons/go-back-n"), ("sweep", "lessons/go-back-n"),
                                  ("explore", "bugs/credit-grant-deadlock")):
            options = ["--runs=2"] if command == "explore" else []
            self.call(command, scenario, *options)
            first = self.page.read_bytes()
            self.call(command, scenario, *options, "--no-report")
            self.assertFalse(self.page.exists(), command)
            self.call(command, scenario, *options)
            self.assertEqual(self.page.read_bytes(), first, command)


def main() -> int:
    chromium = find_chromium()
    if not chromium:
        print("SKIPPED: there is no chromium on the path; install it, or name it in CHROMIUM")
        return SKIPPED
    Page.program, Page.browser = sys.argv.pop(1), Browser(chromium)
    try:
        return 0 if unittest.main(exit=False, verbosity=2).result.wasSuccessful() else 1
    finally:
        Page.browser.close()


if __name__ == "__main__":
    sys.exit(main())
