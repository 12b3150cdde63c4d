"""Places an order on the page in Chromium, and prints what the page then says.

A screenshot goes in $PROOFRUN_ARTIFACTS, if that is set. The browser is driven through its
DevTools pipe, so nothing needs installing but Chromium or Chrome itself.
"""

import argparse
import base64
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import IO, Any

BROWSERS = ("chromium", "google-chrome", "chromium-browser")
FLAGS = (
    "--headless",
    "--remote-debugging-pipe",
    "--window-size=640,560",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-first-run",
    # The page is all on loopback, so the browser needs no other host.
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1",
)
ORDER = """async (item, count) => {
  const until = async (holds) => {
    while (!holds()) await new Promise((resume) => setTimeout(resume, 10));
  };
  await until(() => document.querySelector("option"));
  document.querySelector("select").value = item;
  document.querySelector("input").value = count;
  document.querySelector("button").click();
  await until(() => document.querySelector("#total").textContent);
  return [...document.querySelectorAll("li, #total")].map((node) => node.textContent).join("\\n");
}"""


class Page:
    """One tab, spoken to in the DevTools protocol: JSON messages that end in a zero byte."""

    def __init__(self, requests: IO[bytes], replies: IO[bytes]) -> None:
        self.requests, self.replies = requests, replies
        self.session: dict[str, str] = {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)

    def call(self, method: str, **params: object) -> Any:
        request = {"id": 1, "method": method, "params": params, **self.session}
        self.requests.write(json.dumps(request).encode() + b"\0")
        self.requests.flush()
        while "id" not in (reply := self.receive()):
            pass  # An event.
        if "error" in reply:
            raise SystemExit(f"{method} failed: {reply['error']}")
        return reply["result"]

    def receive(self) -> Any:
        message = bytearray()
        while (byte := self.replies.read(1)) != b"\0":
            if not byte:
                raise SystemExit("the browser exited")
            message += byte
        return json.loads(message)


def launch(profile: str) -> "subprocess.Popen[bytes]":
    program = next(filter(None, map(shutil.which, BROWSERS)), None)
    if program is None:
        raise SystemExit("Chromium is not installed")
    command = [program, *FLAGS, f"--user-data-dir={profile}"]
    # Chromium's own sandbox cannot start as root, or inside proofrun's.
    if os.geteuid() == 0 or "PROOFRUN_RUN_ID" in os.environ:
        command.append("--no-sandbox")
    # The pipe is descriptors 3 and 4.
    redirect = ["bash", "-c", 'exec "$@" 3<&0 4>&1 </dev/null &>/dev/null', "bash"]
    return subprocess.Popen(redirect + command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def order(page: Page, url: str, item: str, count: int) -> None:
    if error := page.call("Page.navigate", url=url).get("errorText"):
        raise SystemExit(f"cannot open {url}: {error}")
    script = f"({ORDER})({json.dumps(item)}, {count})"
    outcome = page.call("Runtime.evaluate", expression=script, awaitPromise=True)["result"]
    print(outcome.get("value") or outcome.get("description"))
    if folder := os.environ.get("PROOFRUN_ARTIFACTS"):
        image = base64.b64decode(page.call("Page.captureScreenshot")["data"])
        Path(folder, "order.png").write_bytes(image)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    parser.add_argument("item")
    parser.add_argument("count", type=int)
    args = parser.parse_args()
    # Leaving the block closes the pipe, and the browser exits.
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile,
        launch(profile) as browser,
    ):
        assert browser.stdin and browser.stdout
        order(Page(browser.stdin, browser.stdout), args.url, args.item, args.count)


if __name__ == "__main__":
    main()
