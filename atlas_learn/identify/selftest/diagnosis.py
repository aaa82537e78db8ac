"""Names each joint's faults from a recording, and those that the recording could not show."""

import math
from dataclasses import dataclass, field

import numpy as np

from atlas_core.robot import Robot
from atlas_learn.identify.selftest.collisions import CollisionChecker
from atlas_learn.identify.selftest.recording import UNFIT, Recording
from atlas_learn.identify.selftest.torque_fit import TorqueFit

DEAD, REVERSED, MIS_ZEROED, STIFF = FAULTS = ("dead", "reversed", "mis-zeroed", "stiff")
MISMATCH = "unlike the model"
STUCK = "it did not follow its target"

ALARM, SURE = 4.0, 6.0  # standard deviations: an alarm, and a fault that raises one 98% of the time
SHORTLIST = 3  # guesses that are fitted in full
MIN_ZERO_ERROR, MAX_ZERO_ERROR = math.radians(2), math.radians(20)  # worth an alarm; worth stating
STIFF_RATIO, STIFF_PEAK, STIFF_LOAD = 2.0, 0.03, 0.1  # of stated friction, peak torque and load
MIN_WINDOWS = 5  # in which a joint slid each way
FOLLOWS = 0.3  # of its target's travel, or of the torque asked for
STOP_SLACK = 0.06  # rad from an end stop, within which a joint may be resting on it
MISFIT = 3.0  # noise deviations, as the RMS of a joint's unexplained torque
MAX_EXTRA_MASS = 10.0  # times a link's own
MAX_FAULTS = 6  # of sign, zero and mass


@dataclass
class JointReport:
    """What the self-test found out about one joint. A figure that it could not measure is None."""

    faults: dict[str, str] = field(default_factory=dict)  # each with its evidence
    cannot_tell: dict[str, str] = field(default_factory=dict)  # each of FAULTS, with the reason
    zero_error: float | None = None  # rad by which it reads too much
    smallest_zero_error: float | None = None  # rad that would be found
    friction: float | None = None  # N·m, less the robot file's damping and load friction
    friction_limit: float | None = None  # N·m, above which it is stiff

    def lack(self, faults: tuple[str, ...], why: str) -> None:
        """Record that these faults cannot be told, unless they were found."""
        self.cannot_tell |= {fault: why for fault in faults if fault not in self.faults}


def diagnose(
    robot: Robot, recording: Recording, joints: list[int], shapes: CollisionChecker
) -> dict[str, JointReport]:
    """A report for each of `joints`, and for any other that failed meanwhile."""
    reports = {
        joint: JointReport() for joint in sorted({*joints, *recording.stalls, *recording.lost})
    }
    free = []
    for joint, report in reports.items():
        if joint in recording.lost:
            report.faults[DEAD] = recording.lost[joint]
            report.lack(FAULTS, STUCK)
        elif joint not in recording.paths and joint not in recording.stalls:
            report.lack(FAULTS, "a fault ended the test" if recording.lost else UNFIT)
        elif _follows(robot, recording, shapes, joint, report):
            free.append(joint)
    if free:
        # A joint that stalled may be reversed, which its neighbours' torques must allow for.
        suspects = free + [j for j in recording.stalls if DEAD not in reports[j].faults]
        fit = _find_miscalibrations(robot, recording, suspects, reports)
        for joint in free:
            _judge(robot, fit, joint, reports[joint])
    return {robot.joints[joint]: report for joint, report in reports.items()}


def _follows(
    robot: Robot, recording: Recording, shapes: CollisionChecker, joint: int, report: JointReport
) -> bool:
    """Whether it slid well enough to be fitted. If not, `report` says why."""
    demand, given = recording.demand[:, joint], recording.torque[:, joint]
    travel, asked = np.ptp(recording.position[:, joint]), np.ptp(recording.target[:, joint])
    stall, most = recording.stalls.get(joint), np.abs(demand).max()
    is_stuck = stall is not None or travel < FOLLOWS * asked
    if is_stuck and given @ demand < FOLLOWS * demand @ demand:
        report.faults[DEAD] = f"its drive gave no torque when asked for {most:.2g} N·m"
    elif stall and (obstacle := _mirrored_obstacle(robot, shapes, recording, joint)):
        report.faults[REVERSED] = f"it stops at {stall.pose[joint]:.2f} rad, where {obstacle}"
    elif is_stuck and recording.reports_torque[joint]:
        report.faults[STIFF] = f"it does not follow under {most:.2g} N·m: it binds, or is blocked"
    elif is_stuck:
        report.faults[DEAD] = f"it does not follow when asked for {most:.2g} N·m, or it is blocked"
    else:
        ways = np.sign(recording.velocity[recording.sliding[:, joint], joint])
        if min((ways > 0).sum(), (ways < 0).sum()) >= MIN_WINDOWS:
            return True
        report.lack(FAULTS, "it had too little room to move")
        return False
    report.lack(FAULTS, STUCK)
    return False


def _mirrored_obstacle(
    robot: Robot, shapes: CollisionChecker, recording: Recording, joint: int
) -> str | None:
    """What would stop a reversed joint at the place of its stall, and not a sound one."""
    stall = recording.stalls[joint]
    way, angle = math.copysign(1, stall.demand), stall.pose[joint]
    ahead, behind = (robot.upper, robot.lower) if way > 0 else (robot.lower, robot.upper)
    if abs(angle + behind[joint]) < STOP_SLACK < abs(angle - ahead[joint]):
        return "a reversed joint meets its end stop"
    sound, mirrored = stall.pose.copy(), stall.pose.copy()
    sound[joint] += way * STOP_SLACK
    mirrored[joint] = -sound[joint]
    if shapes.touches(mirrored) and not shapes.touches(sound):
        return "a reversed joint brings two links together"
    return None


def _find_miscalibrations(
    robot: Robot, recording: Recording, joints: list[int], reports: dict[int, JointReport]
) -> TorqueFit:
    """Forward selection: adopt the fault that explains most, and look for another."""
    signs = np.ones(len(robot.joints))
    signs[[joint for joint in joints if REVERSED in reports[joint].faults]] = -1
    fit = TorqueFit(robot, recording, signs)
    for _ in range(MAX_FAULTS):
        tried = [(_refit(fit, *guess), *guess[:2]) for guess in _guesses(fit, joints)[:SHORTLIST]]
        tried = [entry for entry in tried if entry[0].misfit < fit.misfit - ALARM**2]
        if not tried:
            break
        (fit, fault, joint), *rivals = sorted(tried, key=lambda entry: entry[0].misfit)
        evidence = {
            REVERSED: "gravity loads the limb as if it turned the other way",
            MIS_ZEROED: f"it reads {math.degrees(fit.zeros[joint]):+.1f}° from its true angle",
            MISMATCH: f"its link weighs {1 + fit.extra_mass[joint]:.1f} times the model's",
        }[fault]
        for rival, its_fault, its_joint in rivals:
            if rival.misfit < fit.misfit + ALARM**2:
                evidence += f"; or else {robot.joints[its_joint]} is {its_fault}"
                reports[its_joint].lack((its_fault,), f"it would look like {robot.joints[joint]}")
        if reports[joint].faults.pop(STIFF, None):
            reports[joint].lack((STIFF,), STUCK)  # its stall needs no other cause
        reports[joint].faults[fault] = evidence
        reports[joint].cannot_tell.pop(fault, None)
    return fit


def _guesses(fit: TorqueFit, joints: list[int]) -> list[tuple[str, int, float]]:
    """Fault, joint and size, for all that a linear fit finds significant. The best is first."""
    gains = {}
    for joint in joints:
        if fit.signs[joint] > 0:
            left = fit.chi_square(fit.error - fit.by_reversal(joint))
            gains[REVERSED, joint, 0.0] = fit.misfit - left
        size, deviation = fit.estimate(fit.by_zero[:, joint])
        if MIN_ZERO_ERROR < abs(size) < math.pi / 2:
            gains[MIS_ZEROED, joint, size] = (size / deviation) ** 2
        size, deviation = fit.estimate(fit.by_mass[:, joint])
        if joint in fit.joint_of and -1 < size < MAX_EXTRA_MASS:
            gains[MISMATCH, joint, size] = (size / deviation) ** 2
    return sorted((guess for guess in gains if gains[guess] > ALARM**2), key=lambda g: -gains[g])


def _refit(fit: TorqueFit, fault: str, joint: int, size: float) -> TorqueFit:
    unit = np.eye(len(fit.signs))[joint]
    if fault == REVERSED:
        return fit.changed(signs=fit.signs - 2 * unit)
    if fault == MISMATCH:
        return fit.changed(extra_mass=fit.extra_mass + size * unit)
    fit = fit.changed(zeros=fit.zeros + size * unit)  # and a second step of Gauss-Newton
    return fit.changed(zeros=fit.zeros + fit.estimate(fit.by_zero[:, joint])[0] * unit)


def _judge(robot: Robot, fit: TorqueFit, joint: int, report: JointReport) -> None:
    """A sliding joint's figures, whether it is stiff, and what gravity could not show."""
    size, deviation = fit.estimate(fit.by_zero[:, joint])
    if SURE * deviation < MAX_ZERO_ERROR:
        report.zero_error = float(fit.zeros[joint] + size)
        report.smallest_zero_error = max(SURE * deviation, MIN_ZERO_ERROR + 2 * deviation)
    else:
        report.lack((MIS_ZEROED,), "its angle changes the torques too little")
    if fit.chi_square(fit.by_reversal(joint)) < (SURE + 1) ** 2:
        report.lack((REVERSED,), "the torques would be much the same")

    speed, load = fit.mean_speed[joint], fit.mean_load[joint]
    viscous, loaded = robot.damping[joint] * speed, robot.load_friction[joint] * load
    report.friction = max(float(fit.drag[joint] - viscous - loaded), 0.0)
    allowance = STIFF_PEAK * robot.peak_torque[joint] + STIFF_LOAD * load
    report.friction_limit = float(STIFF_RATIO * robot.friction[joint] + allowance)
    if report.friction > report.friction_limit:
        report.faults[STIFF] = (
            f"its friction is {report.friction:.2g} N·m, over {report.friction_limit:.2g}"
        )
    left = fit.unexplained(fit.error)[fit.joint_of == joint]
    if (misfit := math.sqrt(np.mean(left**2))) > MISFIT:
        report.faults[MISMATCH] = (
            f"its torque strays {misfit:.0f} times as far as it should: something touches the limb"
        )
