"""Our observations and joint targets beside those of mjlab's own environment.

mjlab needs its own MuJoCo, so it runs `policy_mjlab_record.py` in an environment of its own:

    python -m venv /tmp/mjlab && /tmp/mjlab/bin/pip install mjlab
    python benchmarks/policy_mjlab.py /tmp/mjlab/bin/python
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from rig import show

from atlas_core.files import write_yaml
from atlas_core.msgs.types import POSITION, ImuSample, JointState, OccupancyGrid
from atlas_core.robot import Robot
from atlas_perception.ground import HeightMap
from atlas_policy.importing.convert import convert
from atlas_policy.importing.draft import ImportRequest

TOLERANCE = 1e-4  # of 32-bit floats, through the network


def compare(folder: Path) -> bool:
    """The policy gets mjlab's states, and is left to its own last action and history."""
    run = dict(np.load(folder / "run.npz"))
    write_yaml(folder / "robot.yaml", {"extends": "unitree_g1", **_model_of(run)})
    robot = Robot(folder / "robot.yaml")
    policy = convert(ImportRequest(folder), robot, folder / "imported.onnx").policy
    assert robot.joints == tuple(run["joints"]) == policy.joints
    heights, cell = run["ground"], float(run["cell"])
    corner = -cell * len(heights) / 2 * (1 + 1j)
    ground = HeightMap(OccupancyGrid(0.0, corner, cell, np.zeros(heights.shape, np.int8)), heights)
    observations, targets = [], []
    for step, angles in enumerate(run["joint_position"]):
        time = step * policy.period
        state = JointState(time, robot.joints, angles, run["joint_velocity"][step], 0 * angles)
        imu = ImuSample(time, "", run["orientation"][step], run["gyro"][step], np.zeros(3))
        estimates = run["velocity"][step], (run["command"][step], 0.0), run["position"][step]
        targets.append(
            policy.step(state, imu, *estimates, ground=ground, reset=step == 0)[POSITION]
        )
        observations.append(policy.observation)

    # The exporter writes scales and defaults with three decimals.
    rounding = 0.0005 * (1 + np.abs(run["action"]).max())
    gaps = np.abs(observations - run["observation"]).max(), np.abs(targets - run["target"]).max()
    print(f"{folder.name}: {len(targets)} steps of {len(observations[0])} values")
    show("  largest gap in an observation", gaps[0], "", TOLERANCE)
    show("  largest gap in a joint target", gaps[1], "rad", TOLERANCE + rounding)
    return bool(gaps[0] <= TOLERANCE and gaps[1] <= TOLERANCE + rounding)


def _model_of(run: dict[str, np.ndarray]) -> dict[str, object]:
    """mjlab sets the motors' figures in Python, and nothing is simulated here."""
    return {"model": str(run["model"]), "actuators": {"motor": {"peak_torque": 88}}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.add_argument("python", help="of an environment with mjlab")
    parser.add_argument("--folder", type=Path, help="keeps the exports, and reuses those in it")
    parser.add_argument("--only", nargs="+", default=[], metavar="NAME", help="of the policies")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.folder or Path(scratch)
        recorder = Path(__file__).with_name("policy_mjlab_record.py")
        clean = {name: value for name, value in os.environ.items() if name != "LD_LIBRARY_PATH"}
        command = [arguments.python, recorder, folder, *arguments.only]
        subprocess.run(command, check=True, env=clean, stdout=2)
        results = [compare(path.parent) for path in sorted(folder.glob("*/run.npz"))]
    sys.exit(not (results and all(results)))


if __name__ == "__main__":
    main()
