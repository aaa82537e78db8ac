"""A console over a lockstep stack. Its time passes only once every page has answered."""

import json
import time

from atlas_bringup.scripting import LockstepLink
from atlas_captain.console.clients import Page
from atlas_captain.console.node import ConsoleNode
from atlas_stack.console import console_settings
from atlas_stack.lockstep import Lockstep

PERIOD = 0.034  # s, in which one frame is sent
PATIENCE = 60.0  # s on the wall clock


class ConsoleRig:
    def __init__(self, stack):
        self.lockstep = Lockstep(stack)
        self.link, self.plant = LockstepLink(self.lockstep), self.lockstep.plant
        self.settings = console_settings(stack.options, stack.robot)
        self.node = ConsoleNode(self.settings, self.link, threads=False)
        self.truth, self.waits_for_pages = self.lockstep.truth, True

    @property
    def mode(self):
        return self.lockstep.mode

    def run(self, seconds):
        for _ in range(max(round(seconds / PERIOD), 1)):
            self.link.sleep(PERIOD)
            self.pause_until(self._pages_have_answered)

    def run_until(self, condition, seconds=10.0):
        end = self.lockstep.time + seconds
        while not condition():
            assert self.lockstep.time < end, f"gave up in the mode {self.mode}"
            self.run(PERIOD)

    def pause_until(self, condition):
        """The node goes on working, while plant time stands still."""
        deadline = time.monotonic() + PATIENCE
        self.node.step(self.lockstep.time)
        while not condition():
            assert time.monotonic() < deadline, "gave up waiting for a page"
            self.node.woken.wait(0.02)
            self.node.step(self.lockstep.time)

    def _pages_have_answered(self):
        pages = self.node.clients.pages
        return not self.waits_for_pages or all(page.has_answered for page in pages)


class FakePage:
    """It speaks to the node as a browser's page does."""

    def __init__(self, rig, name=""):
        self._node, self.page = rig.node, Page(self._hear, lambda: None)
        self.frame, self.refusals, self.velocity, self.answers = None, [], None, True
        rig.node.join(self.page)
        self.send("watch", name=name, scene=False)
        rig.run(PERIOD)

    def send(self, kind, **fields):
        self._node.receive(self.page, json.dumps({"type": kind, **fields}))

    def _hear(self, text):
        message = json.loads(text)
        if message["type"] == "refusal":
            self.refusals.append(message["text"])
        elif message["type"] == "frame":
            self.frame = message
            if self.answers:
                self.send("ack", seen=message["time"], velocity=self.velocity)
