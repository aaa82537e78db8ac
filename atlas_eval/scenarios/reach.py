"""`atlas eval reach`: both hands must reach poses that the robot is known to be able to hold."""

from pydantic import PositiveFloat

from atlas_core.msgs.topics import HANDS
from atlas_eval.balanced_poses import HEIGHTS, BalancedPoses
from atlas_eval.trial import TrialFailure
from atlas_eval.whole_body_trial import WholeBodyRun, WholeBodySettings, WholeBodyTrial

TOLERANCE, TOLERANCE_ON_A_STAND = 0.01, 0.003  # m
ANGLE_TOLERANCE = 3.0  # degrees
DWELL_TIME = 0.5  # s for which both hands must stay within the tolerances
UNITS = {"position_error": "m", "angle_error": "°", "reach_time": "s", "reached": "of all"}


class ReachSettings(WholeBodySettings):
    """The `--set` keys of the reaching trial."""

    patience: PositiveFloat = 6.0  # s for each pose


class ReachTrial(WholeBodyTrial[ReachSettings]):
    """Asks for one pose of each kind in `HEIGHTS`, in a random order."""

    settings_type = ReachSettings
    parts = HANDS
    units = UNITS

    def script(self, run: WholeBodyRun) -> None:
        poses = BalancedPoses(run.truth)
        kinds = list(HEIGHTS) if run.robot.file.floating else ["anywhere"] * 3 + ["high"]
        misses = [
            reach_for(run, poses, kind, self.settings)
            for kind in run.rng.permutation(kinds).tolist()
        ]
        fail_on_misses(misses)


def reach_for(
    run: WholeBodyRun, poses: BalancedPoses, kind: str, settings: ReachSettings
) -> str | None:
    """Asks for a new pose of this kind, and describes the miss if the hands do not settle there."""
    run.targets, arrival = poses.sample(kind, run.rng), 0.0
    for time in run.periods(settings.patience):
        distance, angle = run.errors(HANDS)
        if distance > tolerance(run) or angle > ANGLE_TOLERANCE:
            arrival = time
        elif time - arrival >= DWELL_TIME:
            for name, value in zip(UNITS, (distance, angle, arrival, 1.0), strict=True):
                run.samples[name].append(value)
            return None
    run.samples["reached"].append(0.0)
    return f"'{kind}' by {1000 * distance:.0f} mm and {angle:.1f}°"


def tolerance(run: WholeBodyRun) -> float:
    """Returns the distance (m) within which a hand of this robot has arrived."""
    return TOLERANCE if run.robot.file.floating else TOLERANCE_ON_A_STAND


def fail_on_misses(misses: list[str | None]) -> None:
    """Fails the trial if any of these results of `reach_for` is a miss."""
    if missed := [miss for miss in misses if miss]:
        raise TrialFailure(f"missed {len(missed)} of {len(misses)} poses: {', '.join(missed)}")
