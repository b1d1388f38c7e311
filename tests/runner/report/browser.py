"""Headless Chromium, driven through its DevTools pipe, so that no port is opened."""
import base64
import fcntl
import json
import os
import select
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Optional

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--hide-scrollbars",
         "--remote-debugging-pipe"]
TIMEOUT_S = 120
KEY_CODES = {"End": 35, "Home": 36, "ArrowLeft": 37, "ArrowRight": 39}


def find_chromium() -> Optional[str]:
    return shutil.which(os.environ.get("CHROMIUM", "chromium"))


class Browser:
    """One tab. `problems` gathers its console errors and warnings, and its uncaught exceptions."""

    def __init__(self, program: str, width: int = 1200, height: int = 900) -> None:
        self.problems: list[str] = []
        self.requests: list[str] = []
        self._profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self._buffer = b""
        self._calls = 0
        self._is_loaded = False
        self._session: dict[str, str] = {}
        their_input, self._output = os.pipe()
        self._input, their_output = os.pipe()

        def connect() -> None:
            """Chromium reads descriptor 3 and writes 4."""
            copies = [fcntl.fcntl(end, fcntl.F_DUPFD, 5) for end in (their_input, their_output)]
            for number, copy in enumerate(copies, 3):
                os.dup2(copy, number)

        as_root = ["--no-sandbox"] if os.geteuid() == 0 else []  # else it will not start
        self._process = subprocess.Popen(
            [program, *FLAGS, *as_root, f"--user-data-dir={self._profile.name}", "about:blank"],
            preexec_fn=connect, close_fds=False, stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL)
        os.close(their_input)
        os.close(their_output)
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=1, mobile=False)

    def close(self) -> None:
        os.close(self._output)  # which asks it to end
        try:
            self._process.wait(10)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        os.close(self._input)
        self._profile.cleanup()

    def _receive(self) -> Any:
        while b"\0" not in self._buffer:
            is_ready = select.select([self._input], [], [], TIMEOUT_S)[0]
            more = os.read(self._input, 1 << 20) if is_ready else b""
            if not more:
                raise RuntimeError("Chromium ended, or does not answer")
            self._buffer += more
        text, self._buffer = self._buffer.split(b"\0", 1)
        message = json.loads(text)
        event, details = message.get("method"), message.get("params")
        if event in ("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded"):
            self.problems.append(json.dumps(details))
        elif event == "Network.requestWillBeSent":
            self.requests.append(details["request"]["url"])
        elif event == "Page.loadEventFired":
            self._is_loaded = True
        return message

    def call(self, method: str, **params: Any) -> Any:
        self._calls += 1
        request = {"id": self._calls, "method": method, "params": params, **self._session}
        os.write(self._output, json.dumps(request).encode() + b"\0")
        while (message := self._receive()).get("id") != self._calls:
            pass
        if "error" in message:
            raise RuntimeError(f"{method}: {message['error']}")
        return message["result"]

    def open(self, page: Path) -> None:
        self.problems, self.requests, self._is_loaded = [], [], False
        self.call("Page.navigate", url=page.resolve().as_uri())
        while not self._is_loaded:
            self._receive()

    def value(self, expression: str) -> Any:
        result = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        if "exceptionDetails" in result:
            raise RuntimeError(f"{expression}: {result['result']}")
        return result["result"].get("value")

    def each(self, selector: str, expression: str) -> Any:
        """The expression's value for each element `e` that the selector matches."""
        return self.value(
            f"Array.from(document.querySelectorAll({json.dumps(selector)}), e => {expression})")

    def box(self, selector: str) -> dict[str, float]:
        """Of the first match, on the page."""
        x, y, width, height = self.each(
            selector, "(b => [b.x + scrollX, b.y + scrollY, b.width, b.height])"
            "(e.getBoundingClientRect())")[0]
        return {"x": x, "y": y, "width": width, "height": height}

    def click(self, selector: str) -> None:
        x, y = self.each(selector, "(e.scrollIntoView({block: 'center'}), "
                         "(b => [b.x + b.width / 2, b.y + b.height / 2])"
                         "(e.getBoundingClientRect()))")[0]
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def press(self, key: str) -> None:
        for kind in ("rawKeyDown", "keyUp"):
            self.call("Input.dispatchKeyEvent", type=kind, key=key,
                      windowsVirtualKeyCode=KEY_CODES[key])

    def screenshot(self, box: dict[str, float]) -> bytes:
        shot = self.call("Page.captureScreenshot", clip={**box, "scale": 1},
                         captureBeyondViewport=True)
        return base64.b64decode(shot["data"])
