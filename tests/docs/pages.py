#!/usr/bin/env python3
"""Follows the README and the lessons as a reader would, each page in a scratch folder.

- Every command in an `sh` block is run. It must exit 0, or N if its comment says "exits N".
- A `text` block quotes the output of the `sh` block before it. Its lines must come in that order,
  and "..." stands for any part of a line.
- A `json` block after the words "Save this as `NAME`:" becomes that file.
- An SVG image is the ladder.svg of the run before it. After `<!-- figure: NAME -->` it is that
  figure of the run's report.html instead.
- A block with ANSWER in it is an exercise. It must pass with each **Answer** and **Also** that
  answers.md has for the page, and be marked wrong with each **Not**.
"""
import argparse
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from figures import report_figure

ROOT = Path(__file__).resolve().parents[2]
LESSONS = ROOT / "docs/lessons"
PARTS = re.compile(
    r"(?:Save this as `(?P<file>[^`]+)`:\s+)?^```(?P<language>\w*)\n(?P<body>.*?)^```$"
    r"|(?:<!-- figure: (?P<figure>[\w-]+) -->\s+)?!\[[^\]]*\]\((?P<picture>[^)]+\.svg)\)",
    re.M | re.S)
# These build the project or change the system, and have tests of their own.
NOT_RUN = re.compile(r"(\./quickstart|sudo|cmake|cpack)\b")
# Commands that make stand-ins for files that a reader would bring.
READERS_FILES = {
    "cluster.topo": "build/ibtwin show ibnetdiscover scenarios/lessons/first-run.json",
    "fts.txt": "build/ibtwin show dump_fts scenarios/lessons/first-run.json",
}
MAX_PICTURE_BYTES = 32 * 1024


class Mismatch(Exception):
    """A page says something that is not so."""


def commands(block: str) -> Iterator[str]:
    """A line that only sets a variable goes with each later one, as each has its own shell."""
    settings = ""
    for line in block.replace("\\\n", "").splitlines():
        if re.fullmatch(r"\w+=\S+", line):
            settings += line + "; "
        elif line.strip() and not NOT_RUN.match(line):
            yield settings + line


def lacks_programs(command: str) -> bool:
    """Whether it gives `exec` a program that a reader would have to install, or cannot run."""
    return any(not shutil.which(name) or platform.machine() != "x86_64"
               for name in re.findall(r"--on \S+ '?(\w+)", command))


def check_quotation(quotation: str, output: str) -> None:
    lines = iter(output.splitlines())
    for quoted in quotation.splitlines():
        pattern = ".*".join(re.escape(part) for part in quoted.split("..."))
        if not any(re.search(pattern, line) for line in lines):
            raise Mismatch(f"the output lacks {quoted!r}, or has it earlier:\n{output}")


def blurred(picture: bytes) -> bytes:
    """Without the addresses in a real program, which depend on the compiler."""
    return re.sub(rb"0x5555[0-9a-f]{8}", b"", picture)


def answers(page: Path) -> tuple[list[str], list[str]]:
    """The right ones and the wrong ones."""
    sections = (LESSONS / "answers.md").read_text(encoding="utf-8").split("\n## ")
    own = "".join(text for text in sections if f"]({page.name})" in text.partition("\n")[0])
    right = re.findall(r"\*\*(?:Answer:|Also)\s`([^`]+)`", own)
    wrong = re.findall(r"\*\*Not\s`([^`]+)`", own)
    if not right or not wrong:
        raise Mismatch("answers.md needs a right and a wrong answer for this page")
    return right, wrong


class Reader:
    def __init__(self, page: Path, folder: Path, program: Path, redraws: bool) -> None:
        self.page = page
        self.folder = folder
        self.redraws = redraws
        self.output = ""
        self.done = {"commands": 0, "quotations": 0, "pictures": 0, "answers": 0}
        (folder / "build").mkdir()
        (folder / "build/ibtwin").symlink_to(program)
        (folder / "scenarios").symlink_to(ROOT / "scenarios")
        (folder / "docs").symlink_to(ROOT / "docs")

    def run(self, command: str, status: int) -> str:
        path = f"{self.folder / 'build'}{os.pathsep}{os.environ['PATH']}"
        result = subprocess.run(
            ["sh", "-c", command], cwd=self.folder, env={**os.environ, "PATH": path},
            stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8")
        # A sanitizer exits with 1 too, which must not pass for a wrong answer.
        if result.returncode != status or re.search("Sanitizer|runtime error:", result.stderr):
            raise Mismatch(f"{command}\nexits {result.returncode}, and should exit {status}:\n"
                           f"{result.stdout}{result.stderr}")
        return result.stdout

    def follow(self, block: str) -> None:
        self.output = ""
        for command in commands(block):
            if lacks_programs(command):
                print(f"SKIPPED, for want of its programs: {command}")
                continue
            for name, maker in READERS_FILES.items():
                if name in command and not (self.folder / name).exists():
                    self.run(f"{maker} > {name}", 0)
            status = re.search(r"#.*\bexits (\d)", command)
            self.output += self.run(command, int(status[1]) if status else 0)
            self.done["commands"] += 1

    def mark(self, exercise: str) -> None:
        right, wrong = answers(self.page)
        for answer in right + wrong:
            *preparations, marking = commands(exercise.replace("ANSWER", answer))
            for command in preparations:
                self.run(command, 0)
            status, word = (0, "met") if answer in right else (1, "FAILED")
            check_quotation(f"Expectations: ... {word}", self.run(marking, status))
            self.done["answers"] += 1

    def compare(self, picture: Path, figure: str | None) -> None:
        folders = re.findall(r"^Results are in (\S+)", self.output, re.M)
        source = "report.html" if figure else "ladder.svg"
        if not folders or not (self.folder / folders[-1] / source).exists():
            raise Mismatch(f"the command before {picture.name} writes no {source}")
        text = (self.folder / folders[-1] / source).read_text(encoding="utf-8")
        drawing = report_figure(text, figure) if figure else text
        if drawing is None:
            raise Mismatch(f"the report has no figure {figure}")
        fresh = drawing.encode()
        if len(fresh) > MAX_PICTURE_BYTES:
            raise Mismatch(f"{picture.name} has {len(fresh)} bytes; show less in it")
        if self.redraws:
            picture.write_bytes(fresh)
        elif not picture.exists() or blurred(picture.read_bytes()) != blurred(fresh):
            raise Mismatch(f"{picture.name} is stale; run cmake --build build --target pictures")
        self.done["pictures"] += 1

    def take(self, part: re.Match[str]) -> None:
        if part["picture"]:
            self.compare(self.page.parent / part["picture"], part["figure"])
        elif part["file"]:
            (self.folder / part["file"]).write_text(part["body"], encoding="utf-8")
        elif part["language"] == "sh" and "ANSWER" in part["body"]:
            self.mark(part["body"])
        elif part["language"] == "sh":
            self.follow(part["body"])
        elif part["language"] == "text":
            check_quotation(part["body"], self.output)
            self.done["quotations"] += 1
        elif part["language"] not in ("json", "c"):
            raise Mismatch("mark this block as sh, text, json or c")


def check_references(page: Path, text: str) -> None:
    """Links, and the variants that the prose names but no block runs."""
    for target in re.findall(r"\]\((?!https?:)([^)#]+\.md)", text):
        if not (page.parent / target).exists():
            raise Mismatch(f"the link to {target} leads nowhere")
    scenarios = "".join((ROOT / name).read_text(encoding="utf-8")
                        for name in set(re.findall(r"scenarios/\S+\.json", text)))
    for variant in re.findall(r"`--variant\s(\w+)`", text):
        if scenarios and f'"{variant}": {{' not in scenarios:
            raise Mismatch(f"no scenario of this page has the variant {variant}")


def read(page: Path, program: Path, redraws: bool) -> bool:
    text = page.read_text(encoding="utf-8")
    place = str(page)
    with tempfile.TemporaryDirectory() as folder:
        reader = Reader(page, Path(folder), program, redraws)
        try:
            check_references(page, text)
            for part in PARTS.finditer(text):
                place = f"{page}:{len(text[:part.start()].splitlines()) + 1}"
                reader.take(part)
            if page.name[0].isdigit() and not (reader.done["pictures"] and reader.done["answers"]):
                raise Mismatch("a lesson needs a picture and an exercise")
        except Mismatch as mismatch:
            print(f"{place}: {mismatch}", file=sys.stderr)
            return False
    print(f"{page.name}:", ", ".join(f"{count} {what}" for what, count in reader.done.items()))
    return True


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--redraw", action="store_true", help="write the pictures afresh")
    parser.add_argument("program", type=Path, help="the built ibtwin")
    parser.add_argument("pages", type=Path, nargs="+", help="Markdown files")
    options = parser.parse_args()
    passed = [read(page, options.program.resolve(), options.redraw) for page in options.pages]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
