#!/usr/bin/env python3
"""Builds the fuzzers in build/fuzz/ with clang, and runs each in turn."""
import argparse
import codecs
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Iterator, NamedTuple

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build/fuzz"
LITERAL = r'"((?:[^"\\\n]|\\.)*)"'


class Target(NamedTuple):
    """Patterns are relative to the root."""
    max_bytes: int
    parsers: str = ""  # sources whose short texts make the dictionary
    tests: str = ""  # sources whose long texts are seeds
    files: str = ""  # seeds as they stand


TARGETS = {
    "scenario": Target(4096, "runner/scenario/*.c", "tests/runner/scenario/test_*.c "
                       "tests/runner/world/test_*.c",
                       "scenarios/*/*.json tests/memory/scenarios/*.json"),
    "words": Target(300, "runner/scenario/*.c tests/fuzz/fuzz_words.c"),
    "topology": Target(3000, "fabric/topology/*.c fabric/speed.c",
                       "tests/fabric/topology/test_ibnetdiscover.c"),
    "tables": Target(2000, "fabric/topology/table_dump.c",
                     "tests/fabric/topology/test_table_dump.c"),
    "tool_output": Target(2500, "fabric/topology/opensm_conf.c runner/scenario/perftest_*.c "
                          "runner/report/port_status.c", "tests/fabric/topology/test_opensm_conf.c "
                          "tests/runner/scenario/test_perftest_output.c"),
    "wire": Target(4300),
    "ethernet": Target(4300),
    "qp_core": Target(1500),
    "qp_library": Target(1500),
}


def paths(patterns: str) -> list[Path]:
    return [path for pattern in patterns.split() for path in sorted(ROOT.glob(pattern))]


def texts(source: str) -> Iterator[bytes]:
    """The string literals of C source, with neighbours joined."""
    for run in re.finditer(rf"'(?:[^'\\]|\\.)'|(?:{LITERAL}\s*)+", source):
        parts = re.findall(LITERAL, run.group()) if run.group().startswith('"') else []
        yield codecs.decode("".join(parts), "unicode_escape").encode("latin-1", "replace")


def write_dictionary(target: Target, path: Path) -> None:
    words = {text for source in paths(target.parsers) for text in texts(source.read_text())
             if 0 < len(text) <= 24 and b"%" not in text and not text.endswith(b".h")}
    path.write_text("".join('"' + "".join(f"\\x{byte:02x}" for byte in word) + '"\n'
                            for word in sorted(words | {b"18446744073709551615"})))


def write_seeds(target: Target, folder: Path) -> None:
    seeds = {path.read_bytes() for path in paths(target.files)}
    for test in paths(target.tests):
        source = subprocess.run(["clang", "-E", "-P", "-I.", "-Iinclude", "-I/usr/include/cjson",
                                 test], cwd=ROOT, check=True, capture_output=True, text=True).stdout
        for text in texts(source):
            if b"\n" in text.strip() or b"'topology'" in text or b'"topology"' in text:
                seeds.add(text.replace(b"'", b'"') if b"'topology'" in text else text)
    for number, seed in enumerate(sorted(seeds)):
        (folder / f"seed-{number}").write_bytes(seed)


def fuzz(name: str, seconds: int) -> bool:
    target, folder = TARGETS[name], BUILD / "runs" / name
    corpus = folder / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    write_dictionary(target, folder / "dictionary")
    write_seeds(target, corpus)
    with open(folder / "log", "w", encoding="utf-8") as log:
        status = subprocess.run(
            [BUILD / f"tests/fuzz/fuzz_{name}", f"-max_total_time={seconds}", "-timeout=25",
             f"-max_len={target.max_bytes}", "-len_control=0", "-print_final_stats=1",
             f"-dict={folder}/dictionary", f"-artifact_prefix={folder}/", corpus,
             ROOT / "tests/fuzz/cases" / name], stderr=log, check=False,
            env={"ASAN_OPTIONS": "malloc_context_size=5", "UBSAN_OPTIONS": "print_stacktrace=1",
                 **os.environ}).returncode
    progress = re.findall(r"^#\d+.* cov: \d+", (folder / "log").read_text(errors="replace"), re.M)
    print(f"{name}: {'FAILED' if status else 'passed'}", *progress[-1:], f"see {folder}/log")
    return status == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="TARGET", help=f"of {', '.join(TARGETS)}")
    parser.add_argument("--seconds", type=int, default=600, help="for each target (600)")
    parser.add_argument("--no-build", action="store_true", help="to run several side by side")
    arguments = parser.parse_args()
    names = arguments.names or list(TARGETS)
    if unknown := set(names) - set(TARGETS):
        parser.error(f"no target is called {min(unknown)}; choose from {', '.join(TARGETS)}")
    if not arguments.no_build:
        subprocess.run(["cmake", "-S", ROOT, "-B", BUILD, "-DIBTWIN_FUZZ=ON"], check=True,
                       env={**os.environ, "CC": "clang", "CXX": "clang++"})
        subprocess.run(["cmake", "--build", BUILD, "--parallel", str(os.cpu_count()), "--target",
                        *(f"fuzz_{name}" for name in names)], check=True)
    return 0 if all([fuzz(name, arguments.seconds) for name in names]) else 1


if __name__ == "__main__":
    sys.exit(main())
