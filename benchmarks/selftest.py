"""The self-test's false alarms and its sensitivity, on emulated robots in lockstep.

Each run has a robot of its own; see test/selftest_rig.py. The sweep simulates nothing more: it
alters one joint's readings in a sound run, which gives the run of a robot with that fault.
"""

import argparse
import math
import sys
from pathlib import Path

import numpy as np

from atlas_bringup.cli.tables import table
from atlas_learn.identify.selftest.diagnosis import MIS_ZEROED, REVERSED, diagnose
from atlas_stack.options import Options
from atlas_stack.stack import Stack

sys.path.append(str(Path(__file__).parents[1] / "test"))
from selftest_rig import hoisted, misread, named, record


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--robot", default="", help="a robot file (default: the biped)")
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--sweeps", type=int, default=2, help="of the runs, which are altered")
    parser.add_argument("--seed", type=int, default=1000, help="of the first run")
    arguments = parser.parse_args()
    stack = Stack(Options(robot=arguments.robot))
    runs = []
    for seed in range(arguments.seed, arguments.seed + arguments.runs):
        run = record(hoisted(stack, seed))
        runs.append((run, diagnose(*run)))
        print(f"sound robot {seed}: {named(runs[-1][1]) or 'no alarm'}", flush=True)

    rows = []
    for name in stack.robot.joints:
        own = [reports[name] for _, reports in runs]
        smallest = np.degrees([report.smallest_zero_error or math.inf for report in own])
        signed = sum(REVERSED not in report.cannot_tell for report in own)
        rows.append([name, f"{smallest.min():.1f} to {smallest.max():.1f}", str(signed)])
    print(
        table(["joint", "smallest zero error (°)", "runs that tell a reversal"], rows), flush=True
    )

    for number, ((robot, recording, joints, shapes), reports) in enumerate(
        runs[: arguments.sweeps]
    ):
        outcomes: dict[str, list[bool]] = {REVERSED: [], MIS_ZEROED: []}
        for joint, name in enumerate(robot.joints):
            size = (-1) ** (number + joint) * (reports[name].smallest_zero_error or 0)
            for fault, change in ((REVERSED, (-1, 0.0)), (MIS_ZEROED, (1, size))):
                if fault not in reports[name].cannot_tell:
                    found = named(
                        diagnose(robot, misread(recording, joint, *change), joints, shapes)
                    )
                    outcomes[fault].append(found == [(name, fault)])
                    if not outcomes[fault][-1]:
                        print(f"  {name} {fault}: found {found or 'nothing'}")
        counts = (f"{fault} {sum(hits)} of {len(hits)}" for fault, hits in outcomes.items())
        print(f"sweep {number + 1}, named alone: {', '.join(counts)}", flush=True)


if __name__ == "__main__":
    main()
