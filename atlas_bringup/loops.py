"""The real-time loop of each node."""

import math
import time
from contextlib import ExitStack

from atlas_bringup.prompting import chosen_lbm, live_lbm
from atlas_bringup.shell import Shell
from atlas_bringup.stack import Stack
from atlas_control.catalogue import PARK
from atlas_control.sensor_monitor import STATE_TIMEOUT
from atlas_core import topics
from atlas_core.messages import Status
from atlas_core.robot import Robot
from atlas_core.timing import Ticker
from atlas_core.topics import DIAGNOSTICS_PERIOD
from atlas_policy.lbm.node import LbmNode
from atlas_policy.node import PolicyNode

WAIT_TIMEOUT = 0.01  # s; a node without states still answers its services this often
PATIENCE = 5.0  # s for which requests wait for the other nodes to come up, and are not refused
SIM_STATE_TIMEOUT = 1.0  # s; a stalled simulator endangers nothing, since its time stands still


def run_sim(shell: Shell) -> None:
    from atlas_sim.node import SimNode  # the other nodes need no MuJoCo
    from atlas_sim.plant import Plant
    from atlas_sim.viewer import viewing

    options = shell.options
    plant = Plant(Robot(options.robot_source), options.scene, options.seed)
    node = SimNode(plant, shell.bus, shell.identity)
    with ExitStack() as windows:
        show = windows.enter_context(viewing(plant)) if options.viewer else lambda _: None
        shell.begin(plant.robot.period)
        ticker = Ticker(plant.robot.period / options.real_time_factor)
        while shell.running():
            ticker.sleep()
            now = time.monotonic()
            shell.meter.tick(now)
            node.step()
            shell.bus.serve()
            shell.report(now, plant.time, node.status)
            show(now)


def run_controller(shell: Shell) -> None:
    stack, bus = Stack(shell.options), shell.bus
    timeout = STATE_TIMEOUT if shell.options.driver else SIM_STATE_TIMEOUT
    node = stack.controller_node(bus, shell.identity, timeout)
    node.controller.task_space.prepare(stack.behaviors.values())
    shell.begin(stack.robot.period)
    started, open_for_requests, parking = time.monotonic(), False, False
    while shell.running():
        bus.wait(topics.JOINT_STATES, WAIT_TIMEOUT)
        now = time.monotonic()
        bus.serve_urgent()
        was_estopped = node.is_estopped
        if node.step(now):
            shell.meter.tick(now)
        if node.is_estopped and not was_estopped:  # by the robot's remote, which is no request
            bus.overtake()
        open_for_requests = open_for_requests or now - started > PATIENCE or node.controller.is_up()
        if open_for_requests:
            bus.serve()
        if shell.interrupted_at < math.inf and not parking:
            parking = True
            node.controller.start(PARK)
        shell.report(now, node.time, node.status)


def run_policy(shell: Shell) -> None:
    stack, bus, source = Stack(shell.options), shell.bus, shell.process.name
    model = chosen_lbm(shell.options) if source == topics.POLICY else None
    if not (stack.skills[source] or model):
        _idle(shell, Status(source, message="no policy is loaded"))
        return
    lbm = [live_lbm(stack, model, bus)] if model else []
    policies = [stack.policy_node(source, bus)] if stack.skills[source] else []
    nodes: list[PolicyNode | LbmNode] = [*policies, *lbm]
    first = nodes[0]  # its rate and status are the process's
    shell.begin(max([first.schedule.period, *(s.policy.period for s in stack.skills[source])]))
    while shell.running():
        bus.wait(topics.JOINT_STATES, WAIT_TIMEOUT)
        now = time.monotonic()
        if any(acted := [node.step() for node in nodes]):
            if acted[0]:
                shell.meter.tick(now)
            bus.serve()
            # Sleep through the states that it has no use for, and wake one early.
            idle = min(node.schedule.due - node.time for node in nodes) - 1.5 * stack.robot.period
            awake = now + idle / shell.options.real_time_factor
            time.sleep(min(max(awake - time.monotonic(), 0), DIAGNOSTICS_PERIOD))
        shell.report(now, first.time, first.status)


def _idle(shell: Shell, status: Status) -> None:
    shell.begin(math.inf)
    while shell.running():
        time.sleep(0.1)
        shell.bus.serve()
        shell.report(time.monotonic(), 0.0, lambda: status)
