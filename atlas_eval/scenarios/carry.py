"""`atlas eval carry`: in the mixed mode, the robot carries a box that it lifted off a post."""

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
from atlas_eval.trial import TrialFailure
from atlas_eval.whole_body_trial import WholeBodyRun, WholeBodySettings, WholeBodyTrial
from atlas_sim.ground_truth import Pose
from atlas_sim.props import NOSLIP_ITERATIONS, PROP, Box, add_box

SIZE, FRICTION = (0.25, 0.4, 0.25), 1.0  # of the box: its edges (m), and the palms' friction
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
    """The `--set` keys of the carrying trial."""

    mass: PositiveFloat = 10.0  # kg
    distance: PositiveFloat = 3.0  # m


class CarryTrial(WholeBodyTrial[CarrySettings]):
    """Lifts the box on both palms, turns away from the post, walks, and stops."""

    settings_type = CarrySettings
    parts = (*HANDS, *FEET)
    units = {"distance": "m", "slip": "m"}

    def build(self, spec: mujoco.MjSpec) -> None:
        (x, y, z), mass = ON_THE_POST, self.settings.mass
        half = (z - SIZE[2] / 2) / 2
        box = mujoco.mjtGeom.mjGEOM_BOX
        spec.worldbody.add_geom(type=box, size=[0.05, 0.05, half], pos=[x, y, half])
        kind = Box(size=SIZE, mass=(mass, mass))
        add_box(spec, kind, mass, FRICTION, np.array([x, y, z, 1, 0, 0, 0]))
        spec.option.noslip_iterations = NOSLIP_ITERATIONS

    def script(self, run: WholeBodyRun) -> None:
        if (mixed := run.stack.mixed) is None:
            raise TrialFailure("no policy that balances is loaded")
        _lift(run)
        held = _place_in_hand(run)
        run.start(mixed)
        run.frame = HEADING
        _walk(run, (0.0, 0.0, run.rng.choice([TURN, -TURN])), TURN_TIME)
        patience = PATIENCE * self.settings.distance / SPEED
        distance = _walk(run, (SPEED, 0.0, 0.0), patience, self.settings.distance)
        for share in SLOWING:
            _walk(run, (share * SPEED, 0.0, 0.0), SLOWING_TIME)
        _walk(run, (0.0, 0.0, 0.0), STOP_TIME)
        run.samples |= {"distance": [distance], "slip": [math.dist(held, _place_in_hand(run))]}
        if distance < self.settings.distance:
            raise TrialFailure(f"it walked only {distance:.2f} m")


def _lift(run: WholeBodyRun) -> None:
    robot, (times, way) = run.robot, zip(*LIFT, strict=True)
    fingers = tuple(joint for hand in robot.file.hands for joint in robot.joints_below(hand))
    flat = JointValues(0.0, fingers, np.zeros(len(fingers)))
    run.send(topics.JOINT_TARGETS, flat)
    for time in run.periods(times[-1]):
        centre = np.add(ON_THE_POST, [np.interp(time, times, axis) for axis in np.transpose(way)])
        for hand, side in zip(HANDS, (1, -1), strict=True):
            run.targets[hand] = Pose(centre + np.multiply(UNDER_THE_BOX, (1, side, 1)), PALM_UP)


def _walk(
    run: WholeBodyRun, velocity: Sequence[float], seconds: float, goal: float = math.inf
) -> float:
    """Returns the metres walked. All the way both hands, and nothing else, must touch the box."""
    truth, box = run.truth, run.truth.geoms_of(PROP)
    others, start = ~np.any(truth.hands, axis=0), truth.base.position[:2]
    for _ in run.periods(seconds):
        run.send_velocity(np.array(velocity))
        if truth.touches(box, others):
            raise TrialFailure("something other than a hand touches the box")
        if not all(truth.touches(box, hand) for hand in truth.hands):
            raise TrialFailure("a hand has left the box")
        if (distance := math.dist(start, truth.base.position[:2])) >= goal:
            break
    return distance


def _place_in_hand(run: WholeBodyRun) -> Floats:
    position, orientation = run.truth.pose(HANDS[0])
    return (run.truth.position(PROP) - position) @ quat2mat(orientation)
