"""The checks that need no simulation. Each function's name is that of its check."""

import gc
import math
import timeit
from collections import defaultdict
from collections.abc import Callable
from statistics import geometric_mean

import numpy as np
from transforms3d.quaternions import mat2quat

from atlas_control.source_monitor import MAX_KD, MAX_KP
from atlas_core.arrays import Floats
from atlas_core.behavior import Entry
from atlas_core.msgs.types import ImuSample, JointState
from atlas_core.robot import Robot
from atlas_core.robot.plant_figures import some_of
from atlas_eval.check.result import CheckResult, Verdict, verdict_from
from atlas_policy.importing.plausibility import implausible_joints
from atlas_policy.policy import Policy
from atlas_policy.trained_plant import beyond_training, trained_ranges

MIN_DAMPING_TIME = 0.002  # s, of kd over kp: less cannot make up for one tick's lag
MIN_CORRELATION, MIN_SAMPLE = -0.3, 8  # correlation of kp with peak torque, over this many joints
TIMED_STEPS = 300
PERIOD_SHARE = 0.5  # of its period that a step may take; the rest is for transport and jitter
PERTURBATION = 0.02  # in a term's own unit
MAX_MEAN_RATIO, MAX_TERM_RATIO = 1.5, 4.0  # response to the oldest sample over that to the newest


def plant(policy: Policy, robot: Robot) -> CheckResult:
    """Check that the robot has the pose, rate and dynamics that the policy was trained for."""
    contract, warnings = policy.contract, []
    wheels = {joint.name for joint in contract.joints if joint.target == "velocity"}
    away = {
        name: abs(angle - robot.home[robot.indices([name])[0]])
        for name, angle in contract.defaults.items()
        if name in robot.leg_joints and name not in wheels
    }
    if far := [name for name, error in away.items() if error > Entry().max_pose_error]:
        warnings.append(
            f"its default pose is up to {max(away.values()):.2f} rad from home, at {some_of(far)}"
        )
    if abs((ticks := robot.file.rate / contract.rate) - round(ticks)) > 1e-3:
        warnings.append(
            f"{contract.rate:g} Hz does not divide {robot.file.rate:g} Hz, so its steps are uneven"
        )
    fits = f"drives {len(policy.joints)} of {len(robot.joints)} joints at {contract.rate:g} Hz; "
    if trained_ranges(policy, robot):
        return verdict_from(
            beyond_training(policy, robot), warnings, fits + "trained for this plant"
        )
    return verdict_from([], warnings, fits + "does not say what plant it was trained on")


def gains(policy: Policy, robot: Robot) -> CheckResult:
    """Check the PD gains for signs of a wrong unit, swapped columns or another joint order."""
    joints = policy.contract.joints
    kp, kd = np.array([(joint.kp, joint.kd) for joint in joints]).T
    columns = robot.indices(policy.joints)
    peak, damping = robot.peak_torque[columns], kd + robot.damping[columns]
    problems = {
        "the controller would refuse gains so high": (kp > MAX_KP * peak) | (kd > MAX_KD * peak),
        "kd is above kp, as if the two were swapped,": (kd > kp) & (kp > 0),
        "there is next to no damping": damping < MIN_DAMPING_TIME * kp,
    }
    failures = implausible_joints(policy.contract, robot) + [
        f"{what} at {some_of(np.array(policy.joints)[where].tolist())}"
        for what, where in problems.items()
        if where.any()
    ]
    if _are_anticorrelated(kp[kp > 0], peak[kp > 0]):
        failures.append("the weak drives have the high gains, as if the list were in another order")
    spans = f"kp {kp.min():.4g} to {kp.max():.4g}, kd {kd.min():.3g} to {kd.max():.3g}"
    return verdict_from(failures, [], spans)


def history(policy: Policy, robot: Robot) -> CheckResult:
    """Check the order of the observation history, by the action's sensitivity to each sample.

    A trained policy responds most to its newest sample. With its history reversed, it may still
    walk, but it reacts late.
    """
    layout, graph = policy.obs_builder, policy.graph
    _stepper(policy, robot)
    upright, memory = policy.observation[None], graph.initial_memory

    def action(observation: Floats) -> Floats:
        return graph(observation) if memory is None else graph.run_recurrent(observation, memory)[0]

    baseline, response = action(upright), defaultdict[str, Floats](lambda: np.zeros(2))
    for place, (age, index) in enumerate(layout.order()):
        column = layout.columns[index]
        if (oldest := column.observation.history - 1) and age in (0, oldest):
            perturbed = upright.copy()
            perturbed[0, place] += PERTURBATION * column.scale
            change = np.square(action(perturbed) - baseline).sum()
            response[column.observation.term][int(age > 0)] += change
    ratios = {name: math.sqrt(old / new) for name, (new, old) in response.items() if new and old}
    if not ratios:
        return CheckResult(Verdict.SKIP, "it has no history")
    mean, worst = geometric_mean(ratios.values()), max(ratios, key=ratios.__getitem__)
    summary = f"it heeds its oldest samples {mean:.2f} times as much as its newest"
    if mean <= MAX_MEAN_RATIO and ratios[worst] <= MAX_TERM_RATIO:
        return CheckResult(Verdict.PASS, summary, {"ratios": ratios})
    summary += f", and those of {worst} {ratios[worst]:.1f} times: the order seems to be reversed"
    return CheckResult(Verdict.FAIL, summary, {"ratios": ratios})


def inference(policy: Policy, robot: Robot) -> CheckResult:
    """Time a whole policy step. Only the median can fail, so that a busy machine does not."""
    seconds = timeit.repeat(_stepper(policy, robot), gc.enable, number=1, repeat=TIMED_STEPS)
    median, slow = (1000 * np.percentile(seconds, [50, 99])).tolist()
    allowed = 1000 * PERIOD_SHARE * policy.period
    summary = f"a step takes {median:.2f} ms here, and {slow:.2f} ms at the 99th percentile"
    summary += f", of {allowed:g} ms allowed"
    verdict = Verdict.FAIL if median > allowed else Verdict.WARN if slow > allowed else Verdict.PASS
    figures = {"median": median, "p99": slow, "allowed": allowed, "unit": "ms"}
    return CheckResult(verdict, summary, figures)


def _are_anticorrelated(kp: Floats, peak: Floats) -> bool:
    if len(kp) < MIN_SAMPLE or not (np.ptp(kp) and np.ptp(peak)):
        return False
    return bool(np.corrcoef(np.log(kp), np.log(peak))[0, 1] < MIN_CORRELATION)


def _stepper(policy: Policy, robot: Robot) -> Callable[[], object]:
    """Reset the policy on a robot at rest in its default pose, and return a further step."""
    still, zero, pose = np.zeros(len(robot.joints)), np.zeros(3), robot.home.copy()
    pose[robot.indices(policy.contract.defaults)] = list(policy.contract.defaults.values())
    state = JointState(0.0, robot.joints, pose, still, still)
    imu = ImuSample(0.0, "", mat2quat(robot.imu_rotation), zero, zero)
    command = zero, policy.contract.commands.height[1]
    policy.step(state, imu, zero, command, reset=True)
    return lambda: policy.step(state, imu, zero, command, reset=False)


STATIC_CHECKS = {check.__name__: check for check in (plant, gains, history, inference)}
