"""A console over a lockstep stack. Its time passes only once every page has answered."""

import json
import time
from dataclasses import replace

from atlas_captain.console.clients import Page
from atlas_captain.console.node import ConsoleNode
from atlas_core.msgs import topics
from atlas_core.timing import Every
from atlas_stack.console import console_settings
from atlas_stack.lockstep import Lockstep
from atlas_stack.lockstep_link import LockstepLink

PERIOD = 0.034  # s, in which one frame is sent
PATIENCE = 60.0  # s on the wall clock


class ConsoleRig:
    def __init__(self, stack, edit_spec=None, **settings):
        self.lockstep = Lockstep(stack, edit_spec=edit_spec)
        self.link, self.plant = LockstepLink(self.lockstep), self.lockstep.plant
        self.settings = replace(console_settings(stack.options, stack.robot), **settings)
        if edit_spec:
            self.settings = replace(self.settings, model=lambda: self.plant.model)
        self.node = ConsoleNode(self.settings, self.link, threads=False)
        self.truth, self.waits_for_pages = self.lockstep.truth, True
        if topics.POLICY in stack.sources:
            self._report_policy_node(stack.policy_node(topics.POLICY, self.lockstep.bus))

    def _report_policy_node(self, node):
        """It takes the place of the stack's, and reports itself as its process would."""
        due = Every(topics.DIAGNOSTICS_PERIOD)

        def step():
            if node.step() and due(node.time):
                status = replace(node.status(), stack=self.link.namespace)
                self.lockstep.send(topics.DIAGNOSTICS, (node.time, [status]))

        self.lockstep.add(topics.POLICY, step)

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
        self.log, self.checks = [], []
        rig.node.join(self.page)
        self.send("watch", name=name, scene=False)
        rig.run(PERIOD)

    def send(self, kind, **fields):
        self._node.receive(self.page, json.dumps({"type": kind, **fields}))

    def _hear(self, text):
        message = json.loads(text)
        if message["type"] == "refusal":
            self.refusals.append(message["text"])
        elif message["type"] == "checked":
            self.checks.append(message["problem"])
        elif message["type"] == "frame":
            self.frame = message
            self.log += [event["text"] for event in message["events"]]
            if self.answers:
                self.send("ack", seen=message["time"], velocity=self.velocity)
