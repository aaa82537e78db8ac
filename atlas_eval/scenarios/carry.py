"""The trial of the mixed mode: a box is lifted off a post by contact alone, and carried away."""

import math
from collections.abc import Sequence

import mujoco
import numpy as np
from pydantic import PositiveFloat
from transforms3d.euler import euler2quat
from transforms3d.quaternions import quat2mat

from atlas_core.arrays import Floats
from atlas_core.msgs import topics
from atlas_core.msgs.topics import FEET, HANDS
from atlas_core.msgs.types import HEADING, JointValues
from atlas_eval.scenarios.task_space import (
    TrialFailure,
    WholeBodyRun,
    WholeBodyScenario,
    WholeBodySettings,
)
from atlas_sim.ground_truth import Pose
from atlas_sim.plant import SpecEdit
from atlas_sim.props import PROP, Box, add_box
from atlas_sim.scenes.furniture import NO_CREEP

SIZE, FRICTION = (0.25, 0.4, 0.25), 1.0  # m; that of the palms
ON_THE_POST = (0.45, 0.0, 1.15)  # m, of its centre
UNDER_THE_BOX = (0.01, 0.14, 0.05 - SIZE[2] / 2)  # m from there to the left hand's frame
PALM_UP = euler2quat(0, -math.pi / 2, 0)  # with the fingers ahead
LIFT = (  # at each time (s), where the box would be if it lay on the palms, from its place (m)
    (0.0, (-0.3, 0.0, -0.1)),
    (1.5, (-0.3, 0.0, -0.1)),
    (2.5, (0.0, 0.0, -0.05)),
    (4.0, (0.0, 0.0, 0.12)),
    (5.0, (-0.1, 0.0, 0.15)),
    (6.0, (-0.1, 0.0, 0.15)),
)
TURN, TURN_TIME, SPEED = 0.6, 2.8, 0.5  # rad/s and s away from the post, then m/s
SLOWING, SLOWING_TIME, STOP_TIME = (0.8, 0.6, 0.4, 0.2), 0.2, 2.0  # shares of it, s for each, s
PATIENCE = 2.0  # times the time that the walk should take


class CarrySettings(WholeBodySettings):
    mass: PositiveFloat = 10.0  # kg
    distance: PositiveFloat = 3.0  # m


def edit_spec(settings: CarrySettings) -> SpecEdit:
    def post_and_box(spec: mujoco.MjSpec) -> None:
        x, y, z = ON_THE_POST
        half = (z - SIZE[2] / 2) / 2
        box = mujoco.mjtGeom.mjGEOM_BOX
        spec.worldbody.add_geom(type=box, size=[0.05, 0.05, half], pos=[x, y, half])
        kind = Box(size=SIZE, mass=(settings.mass, settings.mass))
        add_box(spec, kind, settings.mass, FRICTION, np.array([x, y, z, 1, 0, 0, 0]))
        spec.option.noslip_iterations = NO_CREEP

    return post_and_box


def carry(run: WholeBodyRun, settings: CarrySettings) -> None:
    if (mixed := run.lockstep.stack.mixed) is None:
        raise TrialFailure("no policy that balances is loaded")
    _lift(run)
    held = _place_in_hand(run)
    run.start(mixed)
    run.frame = HEADING
    _walk(run, (0.0, 0.0, run.rng.choice([TURN, -TURN])), TURN_TIME)
    patience = PATIENCE * settings.distance / SPEED
    distance = _walk(run, (SPEED, 0.0, 0.0), patience, settings.distance)
    for share in SLOWING:
        _walk(run, (share * SPEED, 0.0, 0.0), SLOWING_TIME)
    _walk(run, (0.0, 0.0, 0.0), STOP_TIME)
    run.samples |= {"distance": [distance], "slip": [math.dist(held, _place_in_hand(run))]}
    if distance < settings.distance:
        raise TrialFailure(f"it walked only {distance:.2f} m")


def _lift(run: WholeBodyRun) -> None:
    robot, (times, way) = run.plant.robot, zip(*LIFT, strict=True)
    fingers = tuple(joint for hand in robot.file.hands for joint in robot.joints_below(hand))
    flat = JointValues(0.0, fingers, np.zeros(len(fingers)))
    run.lockstep.bus.publisher(topics.JOINT_TARGETS)(flat)
    for time in run.looks(times[-1]):
        centre = np.add(ON_THE_POST, [np.interp(time, times, axis) for axis in np.transpose(way)])
        for hand, side in zip(HANDS, (1, -1), strict=True):
            run.targets[hand] = Pose(centre + np.multiply(UNDER_THE_BOX, (1, side, 1)), PALM_UP)


def _walk(
    run: WholeBodyRun, velocity: Sequence[float], seconds: float, goal: float = math.inf
) -> float:
    """How far it got (m). All the way both hands, and nothing else, must touch the box."""
    plant, truth = run.plant, run.truth
    box = plant.model.geom_bodyid == plant.model.body(PROP).id
    others, start = ~np.any(truth.hands, axis=0), plant.true_odometry().position[:2]
    send = run.lockstep.bus.publisher(topics.VELOCITY_COMMAND)
    for _ in run.looks(seconds):
        send(np.array(velocity))
        if truth.touches(box, others):
            raise TrialFailure("something other than a hand touches the box")
        if not all(truth.touches(box, hand) for hand in truth.hands):
            raise TrialFailure("a hand has left the box")
        if (distance := math.dist(start, plant.true_odometry().position[:2])) >= goal:
            break
    return distance


def _place_in_hand(run: WholeBodyRun) -> Floats:
    position, orientation = run.truth.pose(HANDS[0])
    return (run.plant.data.body(PROP).xpos - position) @ quat2mat(orientation)


SCENARIOS = {
    "carry": WholeBodyScenario(
        carry, CarrySettings, (*HANDS, *FEET), {"distance": "m", "slip": "m"}, edit_spec
    )
}
