"""Trials of balance: placed steps, one foot, a turning torso, and a push."""

import math

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat
from transforms3d.euler import euler2quat
from transforms3d.quaternions import qmult, rotate_vector

from atlas_core.arrays import Floats
from atlas_core.msgs.topics import FEET, HANDS, TORSO
from atlas_eval.scenarios.task_space import (
    TrialFailure,
    WholeBodyRun,
    WholeBodyScenario,
    WholeBodySettings,
)
from atlas_sim.ground_truth import Pose
from atlas_sim.perturbations import SHOVE_TIME, Perturbations

STEP_TOLERANCE, STEP_ANGLE_TOLERANCE = 0.02, 5.0  # m, degrees
STEP_LENGTHS, STEP_TURNS = (0.25, 0.32), (30.0, 40.0)  # m, degrees
LIFT, LIFT_ASKED = 0.10, 0.12  # m
LIFT_TIME, ONE_FOOT_TIME = 4.0, 10.0  # s
WAVE_RADIUS, WAVE_PERIOD = 0.15, 3.0  # m, s
WAVE_SHARE = 0.8  # of the way that each hand is asked to go, which it must
TWO_TURNS, TURN_ASKED = 720.0, 735.0  # degrees
PLANTED_TOLERANCE = 0.01  # m
RECOVERY_TIME, AT_REST = 5.0, 0.05  # s, m/s


class StepSettings(WholeBodySettings):
    step_time: PositiveFloat = 2.5  # s from a foot's target to its judgement


class TurnSettings(WholeBodySettings):
    speed: PositiveFloat = 90.0  # degrees a second


class PushSettings(WholeBodySettings):
    shove: NonNegativeFloat = 60.0  # N·s, level, on the heaviest link


def step(run: WholeBodyRun, settings: StepSettings) -> None:
    """Five moves of the whole stance, each by one foot and then the other."""
    rng, truth = run.rng, run.truth
    run.targets = {foot: truth.pose(foot) for foot in FEET}
    for kind in rng.permutation([0, 1, 2, *rng.integers(3, size=2)]):
        side = rng.choice([1, -1])  # left leads, or right
        length, turn = rng.uniform(*STEP_LENGTHS), math.radians(rng.uniform(*STEP_TURNS))
        shift = np.array([length * (kind == 0), side * length * (kind == 1), 0])
        shift = rotate_vector(shift, run.targets[FEET[0]].orientation)
        middle = np.mean([pose.position for pose in run.targets.values()], axis=0)
        for foot in FEET[::side]:
            turned = _turned(run.targets[foot], side * turn * (kind == 2), middle)
            run.targets[foot] = Pose(turned.position + shift, turned.orientation)
            on_floor = [truth.is_on_floor(foot) for _ in run.looks(settings.step_time)]
            distance, angle = run.errors(FEET)
            run.samples["placement_error"].append(distance)
            run.samples["angle_error"].append(angle)
            if all(on_floor) or not all(map(truth.is_on_floor, FEET)):
                raise TrialFailure(f"{foot} did not leave the floor and come down again")
            if distance > STEP_TOLERANCE or angle > STEP_ANGLE_TOLERANCE:
                raise TrialFailure(
                    f"a foot is {1000 * distance:.0f} mm and {angle:.1f}° off its place"
                )


def one_foot(run: WholeBodyRun, _: WholeBodySettings) -> None:
    """The hands go round circles, each in a plane of its own. Then the foot comes down again."""
    rng, truth = run.rng, run.truth
    foot = FEET[rng.integers(2)]
    down = truth.pose(foot)
    planes = {hand: np.linalg.qr(rng.normal(size=(3, 2)))[0] for hand in HANDS}
    raised = {hand: _raised(truth.pose(hand)) for hand in HANDS}

    def wave(time: float) -> None:
        angle = math.tau * time / WAVE_PERIOD
        for hand, (centre, orientation) in raised.items():
            offset = planes[hand] @ [math.cos(angle), math.sin(angle)]
            run.targets[hand] = Pose(centre + WAVE_RADIUS * offset, orientation)

    wave(0.0)
    run.targets[foot] = Pose(down.position + np.array([0, 0, LIFT_ASKED]), down.orientation)
    run.wait(LIFT_TIME)
    paths = []
    for time in run.looks(ONE_FOOT_TIME):
        wave(time)
        paths.append([truth.pose(hand).position for hand in HANDS])
        run.samples["foot_height"].append(height := truth.lowest_point(foot))
        if height < LIFT:
            raise TrialFailure(f"{foot} is only {1000 * height:.0f} mm up")
    travel = np.linalg.norm(np.diff(paths, axis=0), axis=2).sum(axis=0).min()
    run.samples["hand_travel"].append(travel)
    if travel < WAVE_SHARE * math.tau * WAVE_RADIUS * ONE_FOOT_TIME / WAVE_PERIOD:
        raise TrialFailure(f"a hand moved only {travel:.2f} m")
    run.targets[foot] = down
    run.wait(LIFT_TIME)
    if not all(map(truth.is_on_floor, FEET)):
        raise TrialFailure(f"{foot} did not come down again")


def turn_torso(run: WholeBodyRun, settings: TurnSettings) -> None:
    """The turn is that of the joint that carries the torso."""
    robot, truth, side = run.plant.robot, run.truth, run.rng.choice([1, -1])
    waist = robot.joints.index(robot.urdf.joints_above(robot.target_frames[TORSO])[0])
    torso, before = truth.pose(TORSO), run.plant.position[waist]
    feet = {foot: truth.pose(foot) for foot in FEET}
    for time in run.looks(TURN_ASKED / settings.speed + 1.5):
        angle = side * math.radians(min(settings.speed * time, TURN_ASKED))
        run.targets[TORSO] = _turned(torso, angle, torso.position)
        slip = max(truth.pose(foot).errors(feet[foot])[0] for foot in FEET)
        if slip > PLANTED_TOLERANCE or not all(map(truth.is_on_floor, FEET)):
            raise TrialFailure("a foot moved")
    turn = side * math.degrees(run.plant.position[waist] - before)
    run.samples |= {"waist_turn": [turn], "foot_slip": [slip]}
    if turn < TWO_TURNS:
        raise TrialFailure(f"the waist turned only {turn:.0f}°")


def push(run: WholeBodyRun, settings: PushSettings) -> None:
    """From any side. The robot must come to rest on both feet."""
    perturbations, truth, angle = (
        Perturbations(run.plant),
        run.truth,
        run.rng.uniform(0, math.tau),
    )
    feet = {foot: truth.pose(foot) for foot in FEET}
    perturbations.push(
        settings.shove / SHOVE_TIME * np.array([math.cos(angle), math.sin(angle), 0])
    )
    run.wait(SHOVE_TIME)
    perturbations.push(np.zeros(3))
    run.wait(RECOVERY_TIME)
    moved = max(truth.pose(foot).errors(feet[foot])[0] for foot in FEET)
    run.samples["stepped"].append(moved > 2 * STEP_TOLERANCE)
    if truth.speed() > AT_REST or not all(map(truth.is_on_floor, FEET)):
        raise TrialFailure("not at rest on both feet")


def _turned(pose: Pose, yaw: float, centre: Floats) -> Pose:
    turn = euler2quat(0, 0, yaw)
    return Pose(centre + rotate_vector(pose.position - centre, turn), qmult(turn, pose.orientation))


def _raised(hanging: Pose) -> Pose:
    """A hand in front of the body, with its forearm about level."""
    position = hanging.position * [1, 1.2, 1] + [0.25, 0, 0.3]
    return Pose(position, qmult(euler2quat(0, -1.0, 0), hanging.orientation))


SCENARIOS = {
    "step": WholeBodyScenario(
        step, StepSettings, FEET, {"placement_error": "m", "angle_error": "°"}
    ),
    "one_foot": WholeBodyScenario(
        one_foot, WholeBodySettings, (*FEET, *HANDS), {"foot_height": "m", "hand_travel": "m"}
    ),
    "turn_torso": WholeBodyScenario(
        turn_torso, TurnSettings, (*FEET, TORSO), {"waist_turn": "°", "foot_slip": "m"}
    ),
    "push": WholeBodyScenario(push, PushSettings, FEET, {"stepped": "of the trials"}),
}
