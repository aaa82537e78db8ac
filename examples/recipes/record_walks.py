"""Records the biped's `walk` under random commands, as clips for a general tracker.

Motion capture mostly goes straight ahead. These clips also turn, and step back and aside.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from atlas_bringup.scripting import simulate

CLIPS, COMMANDS, SECONDS = 3, 10, 2.5  # commands in a clip, and how long each lasts
LOWEST, HIGHEST = (-0.6, -0.4, -1.2), (0.9, 0.4, 1.2)  # m/s forward and sideways, and rad/s

rng, folder = np.random.default_rng(0), Path(sys.argv[1])
for clip in range(CLIPS):
    with tempfile.TemporaryDirectory() as logs:
        with simulate("biped", logs=logs, seed=clip) as robot:
            robot.start("walk")
            robot.sleep(2)
            for _ in range(COMMANDS):
                velocity = rng.uniform(LOWEST, HIGHEST) * (rng.random(3) < 0.7)
                for _ in robot.watch(SECONDS):
                    robot.drive(velocity)
            robot.sleep(2)
        (log,), output = Path(logs).iterdir(), folder / f"walk_{clip}.npz"
        retarget = ["atlas", "retarget", str(log), "-o", str(output), "--start=2", "--no-video"]
        subprocess.run(retarget, check=True)
