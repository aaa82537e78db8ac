"""Running the stack as real processes, and watching it over real DDS."""

import itertools
import os
import signal
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from atlas_captain.client import Client
from atlas_core.msgs import topics
from atlas_core.msgs.bus import unread
from atlas_core.ros.transport import RosBus

ATLAS = [sys.executable, "-m", "atlas_bringup.cli"]
PATIENCE = 60.0  # s; generous, since these tests are not about speed
_namespaces = (f"test_{os.getpid()}_{number}" for number in itertools.count())


def eventually(condition, what, timeout=PATIENCE):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return result


def node_pids(namespace):
    """The live nodes of one stack, by name."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            words = (folder / "cmdline").read_text().split("\0")
        except OSError:
            continue
        if f"__ns:=/{namespace}" in words:
            name = next(word for word in words if word.startswith("__node:="))
            found[name.removeprefix("__node:=")] = int(folder.name)
    return found


class Watcher:
    """A captain's client, and the newest message on any topic."""

    def __init__(self, bus):
        self.bus, self.client = bus, Client(bus, timeout=PATIENCE)
        self.namespace = bus.node.get_namespace().lstrip("/")
        self._readers, self._newest = {}, {}

    def latest(self, topic):
        if topic.name not in self._readers:
            self._readers[topic.name] = self.bus.reader(topic)

        def newest():
            for message in unread(self._readers[topic.name]):
                self._newest[topic.name] = message
            return topic.name in self._newest

        eventually(newest, topic.name)
        return self._newest[topic.name]

    def await_mode(self, mode):
        eventually(lambda: self.latest(topics.MODE) == mode, f"the mode {mode}")

    def follow(self, seconds, velocity=None, topic=topics.TRUE_ODOMETRY):
        """Samples of a stamped topic over some plant time, while driving at `velocity`."""
        samples, deadline = [self.latest(topic)], time.monotonic() + seconds + PATIENCE
        while samples[-1].stamp - samples[0].stamp < seconds:
            assert time.monotonic() < deadline, f"{topic.name} stopped"
            if velocity is not None:
                self.client.drive(velocity)
            time.sleep(0.02)
            samples.append(self.latest(topic))
        return samples


def private_namespace():
    return next(_namespaces)


@contextmanager
def watching(namespace):
    with closing(RosBus("watcher", namespace)) as bus:
        yield Watcher(bus)


@contextmanager
def atlas_up(*arguments):
    """Yields the runner's process and a Watcher, in a namespace of their own."""
    namespace = private_namespace()
    flags = ["--console", "none", *map(str, arguments), "--namespace", namespace]
    runner = subprocess.Popen([*ATLAS, "up", *flags])
    try:
        with watching(namespace) as watcher:
            yield runner, watcher
    finally:
        for _ in range(2):  # a real robot would park on the first
            runner.send_signal(signal.SIGTERM)
            time.sleep(0.3)
        try:
            runner.wait(10)
        finally:
            runner.kill()
            for pid in node_pids(namespace).values():  # one left over would fail later tests too
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
