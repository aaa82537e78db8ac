"""The CPU time and the memory that range sensing and mapping take, over a long walk."""

import argparse
import resource
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from rig import show

from atlas_eval.scenarios.navigation import add_blocks, wall
from atlas_perception.mapper import PERIOD, MapperNode
from atlas_sim.range_sensors import RangeSensorNode
from atlas_stack.lockstep import Lockstep
from atlas_stack.options import Options
from atlas_stack.stack import Stack

SPEED, HALF_WIDTH = 1.0, 3.0  # m/s along a corridor, and m to its walls
STEERING = 0.3, 1.0  # rad/s for each metre off its middle, and for each radian off its direction


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--metres", type=float, default=1000.0)
    parser.add_argument("--robot", default="", help="a biped with other range sensors")
    arguments = parser.parse_args()
    metres = arguments.metres
    walls = [wall(complex(-5, y), complex(metres + 10, y)) for y in (-HALF_WIDTH, HALF_WIDTH)]
    run = Lockstep(Stack(Options(robot=arguments.robot)), edit_spec=partial(add_blocks, walls))
    spent, peaks = 0.0, list[float]()

    def timed(step: Callable[[], object]) -> None:
        nonlocal spent
        started = time.thread_time()
        step()
        spent += time.thread_time() - started

    sensors = RangeSensorNode(run.robot, run.plant.model, run.bus, seed=0)
    run.add("range_sensors", partial(timed, sensors.step))
    mapper = MapperNode(run.robot, run.bus)
    run.start("walk")
    while (pose := run.truth.planar_pose)[0] < metres:
        if fall := run.truth.fall():
            raise SystemExit(f"the robot {fall} after {pose[0]:.0f} m")
        run.send_velocity(np.array([SPEED, 0.0, -pose[1:] @ STEERING]))
        run.run(PERIOD)
        timed(mapper.step)
        if pose[0] > metres / 5 * (len(peaks) + 0.99):
            peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
    show("sensing and mapping", spent / run.time, "cores", 0.2)
    show("memory growth after the first fifth of the way", peaks[-1] - peaks[0], "MB", 10)


if __name__ == "__main__":
    main()
