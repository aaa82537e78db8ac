"""Kills, then freezes, the policy process at random moments of a walk, with real processes."""

import argparse
import signal
import time

import numpy as np
from rig import drive, live_stack, show

from atlas_bringup.runner import Runner
from atlas_captain.client import Client
from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.rotations import gravity_in_body
from atlas_stack.options import NO_LOG, Options

VELOCITY = (0.8, 0.0, 0.0)
STOPPING_TIME = 3.0  # s


def start_walking(runner: Runner, client: Client) -> None:
    """From the start of the scene, as soon as the policy node is back."""
    client.call(topics.SIM_RESET)
    deadline = time.monotonic() + 30
    while True:
        runner.tend()
        try:
            client.call(topics.RESET)
            client.call(topics.start_service("walk"))
        except AtlasError:
            if time.monotonic() > deadline:
                raise
        else:
            return


def main(runs: int) -> None:
    rng = np.random.default_rng(0)
    with live_stack(Options(logs=NO_LOG)) as (runner, client):
        truth = client.bus.reader(topics.TRUE_ODOMETRY)
        for blow in (signal.SIGKILL, signal.SIGSTOP):
            standing = 0
            for _ in range(runs):
                start_walking(runner, client)
                drive(client, VELOCITY, rng.uniform(1.8, 2.6))  # longer than a stride
                before, policy = truth(), runner.children["policy"]
                assert before is not None
                assert before.linear_velocity[0] > 0.4, "it was not walking"
                policy.send_signal(blow)
                for _ in range(round(STOPPING_TIME / 0.1)):
                    runner.tend()
                    drive(client, VELOCITY, 0.1)
                after = truth()
                assert after is not None
                upright = gravity_in_body(after.orientation)[2] < -0.95 and after.position[2] > 0.85
                standing += bool(upright and np.linalg.norm(after.linear_velocity) < 0.2)
                policy.send_signal(signal.SIGCONT)
            show(f"standing after {blow.name}", standing, f"of {runs}", 0.95 * runs, at_least=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    main(parser.parse_args().runs)
