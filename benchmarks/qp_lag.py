"""How far a hand trails a stream of targets that leads it at 2 m/s, in simulated time."""

import numpy as np
from rig import show

from atlas_core.arrays import Floats
from atlas_core.msgs import topics
from atlas_core.msgs.speed_limit import HIGHEST
from atlas_core.msgs.types import ODOM, Mode, PoseTarget
from atlas_core.timing import Every
from atlas_stack.lockstep import Lockstep
from atlas_stack.options import Options
from atlas_stack.stack import Stack

SPEED, LIMIT = 2.0, 40.0  # m/s and ms
CENTRE, RADIUS = np.array([0.42, 0.3, 1.42]), 0.28  # m, of a circle before the left shoulder
FINGERS_AHEAD = np.array([0.5, 0.5, -0.5, -0.5])
ARRIVE, SPIN_UP, MEASURE = 1.0, 0.5, 1.5  # s


def on_circle(time: float) -> Floats:
    """Where the hand should be. It gathers speed evenly from time 0."""
    rising = min(max(time, 0.0), SPIN_UP)
    angle = SPEED / RADIUS * (rising**2 / (2 * SPIN_UP) + max(time - SPIN_UP, 0.0))
    return CENTRE + RADIUS * np.array([0, np.sin(angle), -np.cos(angle)])


def lags(stack: Stack, rate: float) -> Floats:
    """At each tick, the true hand's distance from the leading point, over the speed (ms).

    So the wait for the next target counts, and so does any error across the path.
    """
    run, due, distances = Lockstep(stack), Every(1 / rate), []
    run.start(Mode.WHOLE_BODY)
    run.send(topics.SPEED_LIMIT, HIGHEST)
    start = run.time + ARRIVE
    while (time := run.time - start) < SPIN_UP + MEASURE:
        if due(run.time):
            target = PoseTarget(0.0, ODOM, on_circle(time), FINGERS_AHEAD)
            run.send(topics.POSE_TARGETS["left_hand"], target)
        if time > SPIN_UP:
            distances.append(np.linalg.norm(run.truth.pose("left_hand").position - on_circle(time)))
        run.step()
        assert not (failure := run.truth.fall_or_collision()), failure
    return 1000 * np.array(distances) / SPEED


if __name__ == "__main__":
    for configuration in ("biped", "test_stand"):
        stack = Stack(Options(configuration, lbm="none"))
        for rate in (30, 90):
            measured = lags(stack, rate)
            show(f"{configuration}, targets at {rate} Hz: mean lag", measured.mean(), "ms", LIMIT)
            show("    at the worst", measured.max(), "ms", LIMIT)
