"""Checks that an undisturbed policy tracks velocity commands, and alike at every heading."""

from collections.abc import Mapping, Sequence

import numpy as np

from atlas_core.robot import Robot
from atlas_core.robot.plant_figures import some_of
from atlas_eval.check.result import CheckResult, verdict_from
from atlas_eval.check.rollout import CommandSegment, Rollout

AXES = ("m/s forward", "m/s sideways", "rad/s of turn")
WARN_ERROR, FAIL_ERROR = 0.15, 0.4  # m/s or rad/s off a command
OPPOSING_SPEED = 0.1  # m/s or rad/s against a command, which is a failure however small the command
HEADINGS = tuple(range(0, 360, 45))  # degrees
HEADING_TOLERANCE = 0.1  # m/s or rad/s; the seed is the same, so a sound policy differs by rounding


def check_commands(
    robot: Robot, segments: Sequence[CommandSegment], rollout: Rollout, *, commanded: bool
) -> CheckResult:
    """Compare each segment's steady velocity with its command, and warn of drives that overheat."""
    failures = [f"undisturbed: {rollout.failure}"] if rollout.failure else []
    warnings, means, worst = list[str](), {}, 0.0
    for segment, mean in zip(segments if commanded else (), rollout.steady_means, strict=False):
        means[segment.name] = {"command": segment.command.tolist(), "velocity": mean.tolist()}
        errors = np.abs(mean - segment.command)
        is_wrong = (errors > FAIL_ERROR) | (mean * np.sign(segment.command) < -OPPOSING_SPEED)
        # Many policies only turn while they walk, and one that stays put endangers nothing.
        stays_put = not segment.command[:2].any() and (np.abs(mean) < OPPOSING_SPEED).all()
        is_wrong &= not stays_put
        axis, worst = (errors + FAIL_ERROR * is_wrong).argmax(), max(worst, errors.max())
        if is_wrong[axis] or errors[axis] > WARN_ERROR:
            (failures if is_wrong[axis] else warnings).append(
                f"{segment.name}: {mean[axis]:.2f} {AXES[axis]} for {segment.command[axis]:g}"
                + (", so it does not turn on the spot" if stays_put else "")
            )
    if hot := [robot.joints[joint] for joint in np.flatnonzero(rollout.load > 1)]:
        warnings.append(f"{some_of(hot)} would overheat in time")
    summary = f"{', '.join(means)}: each within {worst:.2f} m/s or rad/s"
    summary = summary if commanded else "runs through without a fault"
    return verdict_from(failures, [] if failures else warnings, summary, spells=means)


def heading_shifts(rollouts: Mapping[int, Rollout]) -> dict[int, float]:
    """Return, for each heading that passed, the largest change in mean velocity from heading 0."""

    def shift(rollout: Rollout) -> float:
        pairs = zip(rollout.steady_means, rollouts[0].steady_means, strict=False)
        return max((float(np.abs(ours - first).max()) for ours, first in pairs), default=0.0)

    return {h: shift(rollout) for h, rollout in rollouts.items() if not rollout.failure}


def check_headings(rollouts: Mapping[int, Rollout]) -> CheckResult:
    """Fail a policy that depends on its heading, as one that observes the world frame does."""
    failed = [f"{h}°" for h, rollout in rollouts.items() if rollout.failure]
    shifted = [
        f"{h}°" for h, shift in heading_shifts(rollouts).items() if shift > HEADING_TOLERANCE
    ]
    failures = [
        f"it {what} when it faces {', '.join(headings)}"
        for what, headings in (("fails", failed), ("moves otherwise", shifted))
        if headings
    ]
    if failures and not rollouts[0].failure:
        failures.append("something that it observes seems to be in the world's frame")
    return verdict_from(failures, [], f"the same at {len(rollouts)} headings")
