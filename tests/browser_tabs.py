"""One page in Chromium or in Firefox, worked by a real mouse and keyboard.

Playwright drives only a Firefox of its own making. Debian's speaks Marionette, which is WebDriver's
commands as JSON over a local socket: https://firefox-source-docs.mozilla.org/testing/marionette/
"""

import json
import socket
import subprocess
import time

# An element of the page, or of the first tree's picture.
FIND = """const picture = document.querySelector(".clearwood-tree")?.shadowRoot;
const all = (css) => [document, picture].flatMap((root) => [...root?.querySelectorAll(css) ?? []]);
const one = (css) => all(css)[0];"""


class Tab:
    def ask(self, expression):
        return self.run(f"{FIND} return {expression};")

    def text(self, css):
        return self.ask(f"one({json.dumps(css)}).textContent")

    def count(self, css):
        return self.ask(f"all({json.dumps(css)}).length")

    def box(self, css):
        return self.ask(f"one({json.dumps(css)}).getBoundingClientRect().toJSON()")

    def shows(self, css):
        """Whether the element's middle is on the screen, with nothing over it."""
        # After a scroll, Firefox moves the picture's sticky buttons only with the next frame.
        self.ask("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
        return self.ask(
            f"""((it, box = it.getBoundingClientRect()) => it.contains(it.getRootNode()
            .elementFromPoint(box.x + box.width / 2, box.y + box.height / 2)))
            (one({json.dumps(css)}))"""
        )

    def click(self, css):
        if not self.shows(css):  # The middle is free of the picture's buttons and of its panel.
            middle = "{inline: 'center', block: 'center'}"
            self.ask(f"one({json.dumps(css)}).scrollIntoView({middle})")
        assert self.shows(css)
        box = self.box(css)
        self.click_at(round(box["x"] + box["width"] / 2), round(box["y"] + box["height"] / 2))

    def wait_for(self, expression):
        deadline = time.monotonic() + 120  # A busy machine is no fault of the page's.
        while not self.ask(expression):
            assert time.monotonic() < deadline, expression
            time.sleep(0.05)


class ChromiumTab(Tab):
    def __init__(self, page):
        self.page, self.click_at = page, page.mouse.click

    def run(self, script):
        return self.page.evaluate(f"() => {{ {script} }}")

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)


class Firefox(Tab):
    KEYS = {  # noqa: RUF012
        "Enter": "\ue007",
        "Control": "\ue009",
        "Escape": "\ue00c",
        "ArrowLeft": "\ue012",
        "ArrowRight": "\ue014",
        "ArrowDown": "\ue015",
    }

    def __init__(self, program, profile):
        (profile / "user.js").write_text('user_pref("marionette.port", 0);')  # Any free port.
        options = ["--headless", "--offline", "--marionette", "--no-remote", "--profile", profile]
        self.process = subprocess.Popen(
            [program, *options], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        self.profile = profile

    def connect(self):
        port, deadline = self.profile / "MarionetteActivePort", time.monotonic() + 120
        while not (port.exists() and port.read_text()):
            assert self.process.poll() is None and time.monotonic() < deadline
            time.sleep(0.1)
        with socket.create_connection(("127.0.0.1", int(port.read_text())), 120) as connection:
            self.stream = connection.makefile("rwb")
        self._receive()
        self._send("NewSession")

    def close(self):
        self.process.terminate()
        self.process.wait()
        if hasattr(self, "stream"):
            self.stream.close()

    def open(self, path, width):
        self._send("SetWindowRect", width=width, height=900)
        self._send("Navigate", url=path.as_uri())
        return self

    def run(self, script):
        return self._send("ExecuteScript", script=script, args=[])["value"]

    def click_at(self, x, y):
        press = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        self._perform("pointer", [{"type": "pointerMove", "x": x, "y": y}, *press])

    def press(self, *keys):
        for chord in keys:
            held = [self.KEYS.get(key, key) for key in chord.split("+")]
            steps = [("keyDown", key) for key in held] + [("keyUp", key) for key in held[::-1]]
            self._perform("key", [{"type": kind, "value": key} for kind, key in steps])

    def _perform(self, device, actions):
        self._send("PerformActions", actions=[{"type": device, "id": device, "actions": actions}])

    def _send(self, command, **parameters):
        message = json.dumps([0, 0, f"WebDriver:{command}", parameters]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, answer = self._receive()
        assert error is None, error
        return answer

    def _receive(self):
        length = b"".join(iter(lambda: self.stream.read(1).strip(b":"), b""))
        return json.loads(self.stream.read(int(length)))
