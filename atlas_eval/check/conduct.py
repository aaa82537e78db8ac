"""Judges what an undisturbed policy did: whether it obeyed, and did the same at every heading."""

from collections.abc import Mapping, Sequence

import numpy as np

from atlas_core.robot import Robot
from atlas_core.robot.plant_figures import some_of
from atlas_eval.check.exercise import Attempt, Spell
from atlas_eval.check.finding import Finding, judged

AXES = ("m/s forward", "m/s sideways", "rad/s of turn")
SLOPPY, WRONG = 0.15, 0.4  # m/s or rad/s off a command: worth a warning, and a failure
CONTRARY = 0.1  # m/s or rad/s against a command, which is a failure however small the command
HEADINGS = tuple(range(0, 360, 45))  # degrees
HEADING_TOLERANCE = 0.1  # m/s or rad/s; the seed is the same, so a sound policy differs by rounding


def obedience(robot: Robot, spells: Sequence[Spell], attempt: Attempt, *, steered: bool) -> Finding:
    failures = [f"undisturbed: {attempt.failure}"] if attempt.failure else []
    doubts, means, worst = list[str](), {}, 0.0
    for spell, mean in zip(spells if steered else (), attempt.steady, strict=False):
        means[spell.name] = {"command": spell.command.tolist(), "velocity": mean.tolist()}
        errors = np.abs(mean - spell.command)
        is_wrong = (errors > WRONG) | (mean * np.sign(spell.command) < -CONTRARY)
        # Many policies only turn while they walk, and one that stays put endangers nothing.
        stays_put = not spell.command[:2].any() and (np.abs(mean) < CONTRARY).all()
        is_wrong &= not stays_put
        axis, worst = (errors + WRONG * is_wrong).argmax(), max(worst, errors.max())
        if is_wrong[axis] or errors[axis] > SLOPPY:
            (failures if is_wrong[axis] else doubts).append(
                f"{spell.name}: {mean[axis]:.2f} {AXES[axis]} for {spell.command[axis]:g}"
                + (", so it does not turn on the spot" if stays_put else "")
            )
    if hot := [robot.joints[joint] for joint in np.flatnonzero(attempt.load > 1)]:
        doubts.append(f"{some_of(hot)} would overheat in time")
    summary = f"{', '.join(means)}: each within {worst:.2f} m/s or rad/s"
    summary = summary if steered else "runs through without a fault"
    return judged(failures, [] if failures else doubts, summary, spells=means)


def heading_shifts(attempts: Mapping[int, Attempt]) -> dict[int, float]:
    """Where it came through: the most by which a mean velocity differs from that at heading 0."""

    def shift(attempt: Attempt) -> float:
        pairs = zip(attempt.steady, attempts[0].steady, strict=False)
        return max((float(np.abs(ours - first).max()) for ours, first in pairs), default=0.0)

    return {h: shift(attempt) for h, attempt in attempts.items() if not attempt.failure}


def indifference(attempts: Mapping[int, Attempt]) -> Finding:
    failed = [f"{h}°" for h, attempt in attempts.items() if attempt.failure]
    shifted = [
        f"{h}°" for h, shift in heading_shifts(attempts).items() if shift > HEADING_TOLERANCE
    ]
    failures = [
        f"it {what} when it faces {', '.join(headings)}"
        for what, headings in (("fails", failed), ("moves otherwise", shifted))
        if headings
    ]
    if failures and not attempts[0].failure:
        failures.append("something that it observes seems to be in the world's frame")
    return judged(failures, [], f"the same at {len(attempts)} headings")
