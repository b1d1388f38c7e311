"""Makes the README's picture of a report. Usage: draw_picture.py PROGRAM PICTURE.png"""
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from browser import Browser, find_chromium

SCENARIO = Path(__file__).resolve().parents[3] / "scenarios/sizing/training-and-storage.json"


def main(program: str, picture: str) -> None:
    chromium = find_chromium()
    if not chromium or not shutil.which("pngquant"):
        sys.exit("The picture needs chromium and pngquant; install them.")
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([program, "run", SCENARIO, "--quiet", "--out", folder], check=True)
        browser = Browser(chromium, width=1000)
        try:
            browser.open(Path(folder) / "report.html")
            browser.click("#by-stalls")
            section, row = browser.box("#topology"), browser.box("#stalls tr:nth-child(3)")
            shot = browser.screenshot({"x": 0, "y": section["y"] - 10, "width": 1000,
                                       "height": row["y"] + row["height"] + 10 - section["y"]})
        finally:
            browser.close()
    smaller = subprocess.run(["pngquant", "--nofs", "--strip", "96", "-"], input=shot,
                             stdout=subprocess.PIPE, check=True)
    Path(picture).write_bytes(smaller.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
