"""A hardware node between the stack and an emulator: in lockstep, or as processes."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from atlas_captain.client import Client
from atlas_control.hardware import Driver, Inertial, Reading
from atlas_control.hardware.node import HardwareNode
from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.msgs.plant_port import is_passive
from atlas_core.msgs.types import KD
from atlas_core.timing import Every
from atlas_stack.lockstep import LocalBus

EMULATOR = [sys.executable, "-m", "atlas_sim.emulators"]
DDS_DOMAIN = 10 + os.getpid() % 40  # private: neither a robot's 0, nor one of the tests' ROS


def robot_file(folder, extends, **keys):
    path = folder / "rig.yaml"
    path.write_text(json.dumps({"extends": str(extends), **keys}))
    return path


def g1_file(folder, g1_playground, **settings):
    drivers = {"unitree": {"domain": DDS_DOMAIN, **settings}}
    return robot_file(folder, g1_playground / "robot.yaml", drivers=drivers)


class FakeDriver(Driver):
    def __init__(self, robot):
        super().__init__(robot, "fake")
        self.position, self.extras = robot.home.copy(), {}
        self.orientation = np.array([1.0, 0, 0, 0])
        self.problem, self.silent = None, False
        self.calls, self.written = [], None

    def connect(self, ros):
        pass

    def read(self, timeout):
        if self.problem:
            raise AtlasError(self.problem)
        imu = Inertial(self.orientation, np.zeros(3), np.array([0, 0, 9.81]))
        still = np.zeros_like(self.position)
        return (
            None if self.silent else Reading(self.position.copy(), still, still, imu, **self.extras)
        )

    def take_control(self):
        self.calls.append("take_control")

    def write(self, setpoint):
        self.calls.append("write")
        self.written = setpoint

    def let_go(self, damping):
        self.calls.append("let_go")
        self.written = damping


def damped(driver):
    return is_passive(driver.written) and (driver.written[KD] == driver.robot.kd).all()


class Wire(LocalBus):
    """Stands for the robot's network. While a driver waits on it, the robot runs on."""

    def __init__(self):
        super().__init__()
        self.meanwhile = lambda: None

    def wait(self, topic, timeout):
        self.meanwhile()


class Rig:
    def __init__(self, stack, driver, emulator=None, wire=None, dry_run=False):
        self.robot, self.emulator, self.wire = stack.robot, emulator, wire or Wire()
        self.bus, self.time = LocalBus(), 1000.0
        self._step_robot = self.wire.meanwhile = emulator.step if emulator else lambda: None
        driver.connect(self.wire)
        self.node = HardwareNode(driver, self.bus, "hardware-1", lambda: self.time, dry_run=dry_run)
        self._stack = stack
        self.start_controller("controller-1")
        self._policies = [stack.policy_node(source, self.bus) for source in stack.sources]

    def start_controller(self, identity):
        self.bus.node = "controller"
        self.controller = self._stack.controller_node(self.bus, identity)
        self.supervisor = self.controller.controller.supervisor
        self.bus.frozen.clear()

    def bring_up(self):
        self.node.configure()
        self.node.activate()
        self.run(0.1)
        return self

    def run(self, seconds, velocity=None):
        self.wire.meanwhile = lambda: None
        for _ in range(round(seconds / self.robot.period)):
            self.time += self.robot.period
            self._step_robot()
            self.node.sense()
            if "controller" not in self.bus.frozen:
                self.controller.step(self.time)
            self.node.act()
            if velocity is not None:
                self.bus.publisher(topics.VELOCITY_COMMAND)(np.array(velocity, float))
            for policy in self._policies:
                policy.step()
        self.wire.meanwhile = self._step_robot

    def start(self, behavior):
        reply = self.bus.call(topics.start_service(behavior))
        assert reply.success, reply.message

    def finish(self, behavior):
        self.start(behavior)
        for _ in range(100):
            self.run(0.1)
            if self.supervisor.running is None:
                assert not self.supervisor.faults
                return
        raise AssertionError(f"{behavior} does not end")

    def latest(self, topic):
        return self.bus.latest.get(topic.name)


class RigLink:
    """A rig as a captain's link and clock: its time passes while the captain sleeps."""

    namespace = "/"

    def __init__(self, rig):
        self.rig, self.publisher, self.reader = rig, rig.bus.publisher, rig.bus.reader
        self.meanwhile = lambda: None  # after each sleep
        self._report_due = Every(topics.DIAGNOSTICS_PERIOD)

    def client(self):
        return Client(self, clock=self)

    def call(self, name, timeout):
        return self.rig.bus.call(name)

    def ping(self, nodes, timeout):
        pass

    def monotonic(self):
        return self.rig.time

    def sleep(self, seconds):
        rig = self.rig
        rig.run(seconds)
        if self._report_due(rig.time):
            statuses = [replace(node.status(), stack="/") for node in (rig.controller, rig.node)]
            self.publisher(topics.DIAGNOSTICS)((rig.time, statuses))
        self.meanwhile()


@contextmanager
def emulating(*arguments):
    """Yields a function that gives the emulator's process an order, and returns its answer."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*EMULATOR, *map(str, arguments)], **pipes) as process:

        def order(line="status"):
            print(line, file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        try:
            order()
            yield order
        finally:
            process.kill()
