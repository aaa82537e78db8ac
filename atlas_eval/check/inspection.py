"""The checks that need no simulation."""

import math
import time
from collections import defaultdict
from collections.abc import Callable
from statistics import geometric_mean

import numpy as np
from transforms3d.quaternions import mat2quat

from atlas_control.sources import MAX_KD, MAX_KP
from atlas_core.arrays import Floats
from atlas_core.behavior import Entry
from atlas_core.msgs.types import ImuSample, JointState
from atlas_core.robot import Robot
from atlas_core.robot.plant_figures import some_of
from atlas_eval.check.finding import Finding, Verdict, judged
from atlas_policy.importing.plausibility import implausible_joints
from atlas_policy.policy import Policy
from atlas_policy.trained_plant import beyond_training, trained_ranges

MIN_DAMPING_TIME = 0.002  # s, of kd over kp: less cannot make up for one tick's lag
OPPOSED, MIN_SAMPLE = -0.3, 8  # correlation of kp with peak torque, over this many joints
TIMED_STEPS = 300
PERIOD_SHARE = 0.5  # of its period that a step may take; the rest is for transport and jitter
NUDGE = 0.02  # in a term's own unit
BACKWARDS, ONE_BACKWARDS = 1.5, 4.0  # heed to the oldest sample over that to the newest: mean, most


def plant(policy: Policy, robot: Robot) -> Finding:
    contract, doubts = policy.contract, []
    wheels = {joint.name for joint in contract.joints if joint.target == "velocity"}
    away = {
        name: abs(angle - robot.home[robot.indices([name])[0]])
        for name, angle in contract.defaults.items()
        if name in robot.leg_joints and name not in wheels
    }
    if far := [name for name, error in away.items() if error > Entry().max_pose_error]:
        doubts.append(
            f"its default pose is up to {max(away.values()):.2f} rad from home, at {some_of(far)}"
        )
    if abs((ticks := robot.file.rate / contract.rate) - round(ticks)) > 1e-3:
        doubts.append(
            f"{contract.rate:g} Hz does not divide {robot.file.rate:g} Hz, so its steps are uneven"
        )
    fits = f"drives {len(policy.joints)} of {len(robot.joints)} joints at {contract.rate:g} Hz; "
    if trained_ranges(policy, robot):
        return judged(beyond_training(policy, robot), doubts, fits + "trained for this plant")
    return judged([], doubts, fits + "does not say what plant it was trained on")


def gains(policy: Policy, robot: Robot) -> Finding:
    joints = policy.contract.joints
    kp, kd = np.array([(joint.kp, joint.kd) for joint in joints]).T
    columns = robot.indices(policy.joints)
    peak, damping = robot.peak_torque[columns], kd + robot.damping[columns]
    absurd = {
        "the controller would refuse gains so high": (kp > MAX_KP * peak) | (kd > MAX_KD * peak),
        "kd is above kp, as if the two were swapped,": (kd > kp) & (kp > 0),
        "there is next to no damping": damping < MIN_DAMPING_TIME * kp,
    }
    failures = implausible_joints(policy.contract, robot) + [
        f"{what} at {some_of(np.array(policy.joints)[where].tolist())}"
        for what, where in absurd.items()
        if where.any()
    ]
    if _are_opposed(kp[kp > 0], peak[kp > 0]):
        failures.append("the weak drives have the high gains, as if the list were in another order")
    spans = f"kp {kp.min():.4g} to {kp.max():.4g}, kd {kd.min():.3g} to {kd.max():.3g}"
    return judged(failures, [], spans)


def history(policy: Policy, robot: Robot) -> Finding:
    """A trained policy heeds its newest sample most. Fed backwards, it may still walk, but late."""
    layout, graph = policy.obs_builder, policy.graph
    _stepper(policy, robot)(True)
    upright, memory = policy.observation[None], graph.blank_memory

    def answer(observation: Floats) -> Floats:
        return graph(observation) if memory is None else graph.recur(observation, memory)[0]

    usual, heed = answer(upright), defaultdict[str, Floats](lambda: np.zeros(2))
    for place, (age, index) in enumerate(layout.order()):
        column = layout.columns[index]
        if (oldest := column.observation.history - 1) and age in (0, oldest):
            nudged = upright.copy()
            nudged[0, place] += NUDGE * column.scale
            heed[column.observation.term][int(age > 0)] += np.square(answer(nudged) - usual).sum()
    ratios = {term: math.sqrt(old / new) for term, (new, old) in heed.items() if new and old}
    if not ratios:
        return Finding(Verdict.SKIP, "it has no history")
    mean, worst = geometric_mean(ratios.values()), max(ratios, key=ratios.__getitem__)
    summary = f"it heeds its oldest samples {mean:.2f} times as much as its newest"
    if mean <= BACKWARDS and ratios[worst] <= ONE_BACKWARDS:
        return Finding(Verdict.PASS, summary, {"ratios": ratios})
    summary += f", and those of {worst} {ratios[worst]:.1f} times: the order seems to be reversed"
    return Finding(Verdict.FAIL, summary, {"ratios": ratios})


def inference(policy: Policy, robot: Robot) -> Finding:
    """Observing, inferring and acting. Only the median can fail, so a busy machine does not."""
    step, seconds = _stepper(policy, robot), []
    for count in range(TIMED_STEPS):
        start = time.perf_counter()
        step(count == 0)
        seconds.append(time.perf_counter() - start)
    median, slow = (1000 * np.percentile(seconds, [50, 99])).tolist()
    allowed = 1000 * PERIOD_SHARE * policy.period
    summary = f"a step takes {median:.2f} ms here, and {slow:.2f} ms at the 99th percentile"
    summary += f", of {allowed:g} ms allowed"
    verdict = Verdict.FAIL if median > allowed else Verdict.WARN if slow > allowed else Verdict.PASS
    return Finding(
        verdict, summary, {"median": median, "p99": slow, "allowed": allowed, "unit": "ms"}
    )


def _are_opposed(kp: Floats, peak: Floats) -> bool:
    if len(kp) < MIN_SAMPLE or not (np.ptp(kp) and np.ptp(peak)):
        return False
    return bool(np.corrcoef(np.log(kp), np.log(peak))[0, 1] < OPPOSED)


def _stepper(policy: Policy, robot: Robot) -> Callable[[bool], object]:
    """Steps it with the robot at rest, upright, in the policy's default pose."""
    still, zero, pose = np.zeros(len(robot.joints)), np.zeros(3), robot.home.copy()
    pose[robot.indices(policy.contract.defaults)] = list(policy.contract.defaults.values())
    state = JointState(0.0, robot.joints, pose, still, still)
    imu = ImuSample(0.0, "", mat2quat(robot.imu_rotation), zero, zero)
    command = zero, policy.contract.commands.height[1]
    return lambda afresh: policy.step(state, imu, zero, command, reset=afresh)


INSPECTIONS = {check.__name__: check for check in (plant, gains, history, inference)}
