"""Runs `ibtwin exec` for the tests in this folder.

A test is `test_NAME.py IBTWIN [unittest's arguments]`, with unittest classes, and ends by calling
main(). The programs of this folder are on the PATH of every command.
"""
import json
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Sequence

IBTWIN = Path(sys.argv[1]).resolve()
PROGRAMS = IBTWIN.parent / "tests/runner/preload"
ENVIRONMENT = {**os.environ, "PATH": f"{PROGRAMS}:{os.environ.get('PATH', os.defpath)}"}
SKIPPED = 77


@dataclass
class Run:
    status: int
    shown: str  # ibtwin's own standard output
    errors: str  # and its standard error
    files: dict[str, bytes]  # the result folder

    @property
    def summary(self) -> Any:
        assert "summary.json" in self.files, self.errors
        return json.loads(self.files["summary.json"])

    @property
    def verdict(self) -> str:
        return str(self.summary["verdict"])

    def stdout(self, host: str) -> str:
        return self.files[f"{host}.stdout"].decode(errors="replace")

    def stderr(self, host: str) -> str:
        return self.files[f"{host}.stderr"].decode(errors="replace")

    def findings(self, code: str) -> list[str]:
        return [each["message"] for each in self.summary["findings"] if each["code"] == code]

    def ends(self, verdict: str) -> "Run":
        assert self.verdict == verdict, f"{self.verdict}\n{self.shown}\n{self.errors}"
        return self


def command_words(commands: Sequence[tuple[str, str]]) -> list[str]:
    return [str(IBTWIN), "exec", *(word for each in commands for word in ("--on", *each))]


def execute(*commands: tuple[str, str], scenario: Any = None, options: Sequence[str] = (),
            variables: dict[str, str] | None = None, seconds: float = 120,
            wrapper: Sequence[str] = ()) -> Run:
    """Each command is (HOST, COMMAND). It all happens in a scratch folder."""
    with tempfile.TemporaryDirectory() as scratch:
        words = [*wrapper, *command_words(commands), "--out", "out", *options]
        if scenario is not None:
            Path(scratch, "scenario.json").write_text(json.dumps(scenario))
            words.append("scenario.json")
        done = subprocess.run(words, cwd=scratch, env={**ENVIRONMENT, **(variables or {})},
                              capture_output=True, timeout=seconds, check=False)
        out = Path(scratch, "out")
        files = {str(path.relative_to(out)): path.read_bytes()
                 for path in out.rglob("*") if path.is_file()}
    return Run(done.returncode, done.stdout.decode(errors="replace"),
               done.stderr.decode(errors="replace"), files)


def need(*programs: str) -> None:
    """Skips the test unless these are installed."""
    for program in programs:
        if not shutil.which(program):
            raise unittest.SkipTest(f"SKIPPED: there is no {program}")


def main() -> None:
    result = unittest.main(argv=[sys.argv[0], *sys.argv[2:]], exit=False, verbosity=2).result
    if not result.wasSuccessful():
        sys.exit(1)
    sys.exit(SKIPPED if len(result.skipped) >= result.testsRun else 0)
