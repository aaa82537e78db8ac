"""The process of the policy node, which also runs the LBM, and of the standby node."""

import math
import time

from atlas_bringup.nodes.context import WAIT_TIMEOUT, NodeContext
from atlas_core.msgs import topics
from atlas_core.msgs.topics import DIAGNOSTICS_PERIOD
from atlas_core.msgs.types import Status
from atlas_policy.lbm.node import LbmNode
from atlas_policy.node import PolicyNode
from atlas_stack.lbm import chosen_lbm, live_lbm
from atlas_stack.stack import Stack


def run(context: NodeContext) -> None:
    """Run the policies at their own rates, on the newest joint state."""
    stack, bus, source = Stack(context.options), context.bus, context.process.name
    model = chosen_lbm(context.options) if source == topics.POLICY else None
    if not (stack.loaded[source] or model):
        _idle(context, Status(source, message="no policy is loaded"))
        return
    lbm = [live_lbm(stack, model, bus)] if model else []
    policies = [stack.policy_node(source, bus)] if stack.loaded[source] else []
    nodes: list[PolicyNode | LbmNode] = [*policies, *lbm]
    first = nodes[0]  # its rate and status are the process's
    context.begin(max([first.schedule.period, *(s.policy.period for s in stack.loaded[source])]))
    while context.running():
        bus.wait(topics.JOINT_STATES, WAIT_TIMEOUT)
        now = time.monotonic()
        if any(acted := [node.step() for node in nodes]):
            if acted[0]:
                context.meter.tick(now)
            bus.serve()
            # Sleep through the states that it has no use for, and wake one early.
            idle = min(node.schedule.due - node.time for node in nodes) - 1.5 * stack.robot.period
            awake = now + idle / context.options.real_time_factor
            time.sleep(min(max(awake - time.monotonic(), 0), DIAGNOSTICS_PERIOD))
        context.report(now, first.time, first.status)


def _idle(context: NodeContext, status: Status) -> None:
    context.begin(math.inf)
    while context.running():
        time.sleep(0.1)
        context.bus.serve()
        context.report(time.monotonic(), 0.0, lambda: status)
