"""Whether a policy stands, turns right round and walks backwards, through the whole stack."""

import argparse
import math

import numpy as np
from rig import show

from atlas_core.arrays import Floats
from atlas_stack.lockstep import Lockstep
from atlas_stack.options import Options
from atlas_stack.preflight import preflight

PERIOD = 0.02  # s between looks
SETTLING_TIME, STEADY_TIME, MAX_TURN_TIME = 2.0, 4.0, 90.0  # s


def drive(
    run: Lockstep, velocity: tuple[float, ...], seconds: float, turn: float = math.inf
) -> Floats:
    """The base's true velocity at each look, until the time is up or it has turned so far."""
    truth = run.truth
    seen: list[Floats] = []
    yaw = 0.0
    while len(seen) * PERIOD < seconds and yaw < turn:
        run.send_velocity(np.array(velocity))
        run.run(PERIOD)
        if truth.has_fallen() or run.mode != run.stack.given[0].name:
            raise SystemExit(f"it fell or was stopped under the command {velocity}: {run.mode}")
        seen.append(truth.base_velocity)
        yaw += PERIOD * truth.base_velocity[2]
    return np.array(seen)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policy", metavar="FILE")
    parser.add_argument("--robot", required=True, metavar="FILE")
    parser.add_argument("--turn-at", type=float, default=0.0, help="m/s ahead while it turns")
    arguments = parser.parse_args()
    run = Lockstep(preflight(Options(robot=arguments.robot, policy=(arguments.policy,))))
    run.start(run.stack.given[0].name)

    def steady(*velocity: float) -> Floats:
        drive(run, velocity, SETTLING_TIME)
        return drive(run, velocity, STEADY_TIME).mean(axis=0)

    show("drift while standing", math.hypot(*steady(0, 0, 0)[:2]), "m/s", 0.1)
    turning = drive(run, (arguments.turn_at, 0, 1), MAX_TURN_TIME, math.tau)
    degrees = math.degrees(PERIOD * turning[:, 2].sum())
    show(f"turned in {PERIOD * len(turning):.1f} s", degrees, "°", 360, at_least=True)
    show("speed backwards, asked for 0.5", -steady(-0.5, 0, 0)[0], "m/s", 0.25, at_least=True)
    show("drift once stopped", math.hypot(*steady(0, 0, 0)[:2]), "m/s", 0.1)


if __name__ == "__main__":
    main()
