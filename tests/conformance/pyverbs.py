"""Runs the tests of Debian's python3-pyverbs under `ibtwin exec`.

It fails if the outcome differs from results/conformance.md, which explains the method.
"""
import argparse
import difflib
import gzip
import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from reasons import REASONS, Reason
from run_module import MARK

HERE = Path(__file__).resolve().parent
PAGE = HERE.parents[1] / "results/conformance.md"
TABLES_MARK = "<!-- The rest is written by tests/conformance/pyverbs.py --write. -->\n"
SUITE = Path("/usr/share/doc/rdma-core/tests")
PYTHON = "/usr/bin/python3"
RELEASE = "44.0"  # of rdma-core. Another has other tests
VENDOR_MODULE = re.compile(r"test_(mlx5|efa|cuda)")
STAR = {"kind": "star", "hosts": 2}
FABRICS = {"InfiniBand": {"topology": STAR},
           "RoCE": {"kind": "roce", "topology": STAR, "link": {"speed": "100GbE"}}}
OUTCOMES = ("pass", "skip", "fail")
TOTAL = "**All**"
MOST_SECONDS = 120
SKIPPED = 77


@dataclass(frozen=True)
class Result:
    fabric: str
    test: str  # MODULE.CLASS.METHOD
    outcome: str
    message: str


@dataclass(frozen=True)
class Setup:
    ibtwin: Path
    folder: Path  # where the suite is unpacked
    seed: int
    settings: list[str]


def installed_release() -> str | None:
    if not shutil.which("dpkg-query") or not (SUITE / "run_tests.py").exists():
        return None
    asked = subprocess.run(["dpkg-query", "-W", "-f=${Version}", "python3-pyverbs"],
                           capture_output=True, text=True, check=False)
    return asked.stdout.split("-")[0] or None


def unpack(folder: Path) -> list[str]:
    """Gives the modules of tests. The vendors' are left out, as the suite imports all it finds."""
    (folder / "tests").mkdir()
    for source in SUITE.glob("*.py*"):
        if not VENDOR_MODULE.match(source.name):
            data = source.read_bytes()
            (folder / "tests" / source.name.removesuffix(".gz")).write_bytes(
                gzip.decompress(data) if source.suffix == ".gz" else data)
    # In its own folder, this script would hide the package whose name it has.
    shutil.copy(HERE / "run_module.py", folder)
    # Beforehand, so that no run's course depends on which came first.
    subprocess.run([PYTHON, "-m", "compileall", "-q", str(folder)], check=True)
    for name, fabric in FABRICS.items():
        (folder / f"{name}.json").write_text(json.dumps({"version": 1, "fabric": fabric}))
    return sorted(path.stem for path in (folder / "tests").glob("test_*.py"))


def run_tests(setup: Setup, fabric: str, name: str, *settings: str) -> list[Result]:
    """A test that hangs or crashes fails, and a fresh run goes on with the next."""
    results: list[Result] = []
    while True:
        command = (f"PYTHONHASHSEED={setup.seed} {PYTHON} -Bs run_module.py {name} {len(results)} "
                   f"{setup.seed}")
        done = subprocess.run(
            ["timeout", "-s", "KILL", str(MOST_SECONDS), str(setup.ibtwin), "exec",
             f"{fabric}.json", f"--seed={setup.seed}", f"--out={fabric}-{name}",
             *(f"--set={each}" for each in (*setup.settings, *settings)), "--on", "h0", command],
            cwd=setup.folder, capture_output=True, text=True, errors="replace", check=False)
        lines = [json.loads(line) for line in re.findall(f"^h0\\| {MARK}(.*)", done.stdout, re.M)]
        rest = re.sub(f"^h0\\| ?({MARK}.*)?\n", "", done.stdout, flags=re.M) + done.stderr
        results += [Result(fabric, line["ended"], line["outcome"], line["message"])
                    for line in lines if "ended" in line]
        if lines and "begun" in lines[-1]:
            results.append(Result(fabric, lines[-1]["begun"], "fail", f"It did not end:\n{rest}"))
        elif done.returncode or not lines:
            sys.exit(f"{name} on {fabric} ended with {done.returncode} outside a test:\n{rest}")
        if len(results) == lines[0]["count"]:
            return results


def run_all(setup: Setup, names: list[str]) -> list[Result]:
    with ThreadPoolExecutor(len(FABRICS)) as pool:
        runs = [pool.submit(run_tests, setup, fabric, name) for name in names for fabric in FABRICS]
        return [result for run in runs for result in run.result()]


def count_table(results: list[Result]) -> list[str]:
    counts = Counter((module, each.fabric, each.outcome) for each in results
                     for module in (f"`{each.test.split('.')[0]}`", TOTAL))
    heads = [f"{fabric}: {outcome}" if outcome == "pass" else outcome
             for fabric in FABRICS for outcome in OUTCOMES]
    lines = [f"| Module | {' | '.join(heads)} |", "|---" * (1 + len(heads)) + "|"]
    for module in sorted({key[0] for key in counts}, key=lambda name: (name == TOTAL, name)):
        cells = [str(counts[module, fabric, outcome]) for fabric in FABRICS for outcome in OUTCOMES]
        lines.append(f"| {module} | {' | '.join(cells)} |")
    return lines


def reason_for(result: Result) -> Reason | None:
    return next((reason for reason in REASONS
                 if reason.outcome == result.outcome and re.search(reason.test, result.test)
                 and re.search(reason.message, result.message)), None)


def is_explained(setup: Setup, result: Result) -> bool:
    reason = reason_for(result)
    if reason and reason.cure:
        return run_tests(setup, result.fabric, result.test, reason.cure)[0].outcome == "pass"
    return reason is not None


def name_tests(results: list[Result]) -> str:
    fabrics: dict[str, list[str]] = {}
    for each in results:
        fabrics.setdefault(each.test, []).append(each.fabric)
    classes: dict[str, list[str]] = {}
    for test, where in sorted(fabrics.items()):
        owner, method = test.rsplit(".", 1)
        only = f" ({where[0]})" if len(where) < len(FABRICS) else ""
        classes.setdefault(owner, []).append(f"`{method}`{only}")
    return "<br>".join(f"{owner}: {', '.join(methods)}" for owner, methods in classes.items())


def reason_table(results: list[Result], outcome: str) -> list[str]:
    rows = []
    for reason in REASONS:
        group = [each for each in results if reason_for(each) is reason]
        if group and reason.outcome == outcome:
            count = len({each.test for each in group})
            rows.append(f"| {reason.text} | {count} | {name_tests(group)} |")
    return ["| Reason | Tests | Names |", "|---|---|---|", *rows] if rows else ["None."]


def tables(results: list[Result]) -> str:
    return "\n".join(["", "## Counts", "", *count_table(results),
                      "", "## Failures", "", *reason_table(results, "fail"),
                      "", "## Skips", "", *reason_table(results, "skip"), ""])


def show(results: list[Result]) -> None:
    for each in results:
        print(f"{each.outcome} {each.fabric} {each.test}: {each.message}")


def check_page(setup: Setup, results: list[Result], rewrites: bool) -> int:
    if unexplained := [each for each in results
                       if each.outcome != "pass" and not is_explained(setup, each)]:
        show(unexplained)
        print("Fix these, or give their reason in tests/conformance/reasons.py.")
        return 1
    head, _, old = PAGE.read_text().partition(TABLES_MARK)
    new = tables(results)
    if rewrites:
        PAGE.write_text(head + TABLES_MARK + new)
    elif new != old:
        print("\n".join(difflib.unified_diff(old.splitlines(), new.splitlines(), PAGE.name,
                                             "this run", lineterm="")))
        print("If the change is meant, run this again with --write.")
        return 1
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ibtwin", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE",
                        help="change both scenarios")
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--write", action="store_true", help="rewrite the page's tables")
    action.add_argument("--show", nargs="*", metavar="MODULE[.CLASS[.TEST]]",
                        help="only print what each test that does not pass said")
    options = parser.parse_args()
    release = installed_release()
    if not release or (release != RELEASE and options.show is None):
        print(f"SKIPPED: needs python3-pyverbs {RELEASE}, with its tests in {SUITE}")
        return SKIPPED
    with tempfile.TemporaryDirectory() as scratch:
        setup = Setup(options.ibtwin.resolve(), Path(scratch), options.seed, options.set)
        modules = unpack(setup.folder)
        results = run_all(setup, options.show or modules)
        if options.show is None:
            return check_page(setup, results, options.write)
    show([each for each in results if each.outcome != "pass"])
    print("\n".join(count_table(results)))
    return 0


if __name__ == "__main__":
    sys.exit(main())
