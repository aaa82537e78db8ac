"""The trial of the mixed mode: a box is lifted off a post by contact alone, and carried away."""

import math

import mujoco
import numpy as np
from pydantic import PositiveFloat
from transforms3d.euler import euler2quat

from atlas_bringup.trials.task_space import Failure, Scenario, Settings, TaskRun
from atlas_core import topics
from atlas_core.arrays import Floats
from atlas_core.messages import HEADING, JointValues
from atlas_core.topics import FEET, HANDS
from atlas_sim.plant import Furnisher
from atlas_sim.props import PROP, Box, add_box
from atlas_sim.witness import Pose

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
PATIENCE = 2.0  # times the time that the walk should take


class CarrySettings(Settings):
    mass: PositiveFloat = 10.0  # kg
    distance: PositiveFloat = 3.0  # m


def furnish(settings: CarrySettings) -> Furnisher:
    def post_and_box(spec: mujoco.MjSpec) -> None:
        x, y, z = ON_THE_POST
        half = (z - SIZE[2] / 2) / 2
        box = mujoco.mjtGeom.mjGEOM_BOX
        spec.worldbody.add_geom(type=box, size=[0.05, 0.05, half], pos=[x, y, half])
        kind = Box(size=SIZE, mass=(settings.mass, settings.mass))
        add_box(spec, kind, settings.mass, FRICTION, np.array([x, y, z, 1, 0, 0, 0]))
        spec.option.noslip_iterations = 3  # or MuJoCo's soft friction lets any load creep

    return post_and_box


def carry(run: TaskRun, settings: CarrySettings) -> None:
    """From the lift until the robot stands again, both hands, and nothing else, touch it."""
    plant, witness, bus = run.plant, run.witness, run.lockstep.bus
    if (mixed := run.lockstep.stack.mixed) is None:
        raise Failure("no policy that balances is loaded")
    fingers = tuple(j for hand in plant.robot.file.hands for j in plant.robot.joints_below(hand))
    bus.publisher(topics.JOINT_TARGETS)(JointValues(0.0, fingers, np.zeros(len(fingers))))
    times, way = zip(*LIFT, strict=True)
    for time in run.looks(times[-1]):
        centre = np.add(ON_THE_POST, [np.interp(time, times, axis) for axis in np.transpose(way)])
        for hand, side in zip(HANDS, (1, -1), strict=True):
            run.targets[hand] = Pose(centre + np.multiply(UNDER_THE_BOX, (1, side, 1)), PALM_UP)

    box, send = (
        plant.model.geom_bodyid == plant.model.body(PROP).id,
        bus.publisher(topics.VELOCITY_COMMAND),
    )
    not_hands = ~np.any(witness.hands, axis=0)

    def walk(
        velocity: tuple[float, float, float], seconds: float, until: float = math.inf
    ) -> float:
        start = plant.true_odometry().position[:2]
        for _ in run.looks(seconds):
            send(np.array(velocity))
            if witness.touches(box, not_hands) or not all(
                witness.touches(box, hand) for hand in witness.hands
            ):
                raise Failure("the box is not held by both hands alone")
            if (distance := math.dist(start, plant.true_odometry().position[:2])) >= until:
                break
        return distance

    def place_in_hand() -> Floats:
        return plant.data.body(PROP).xpos - np.mean(
            [witness.pose(h).position for h in HANDS], axis=0
        )

    held = place_in_hand()
    run.start(mixed)
    run.frame = HEADING
    walk((0.0, 0.0, run.rng.choice([TURN, -TURN])), TURN_TIME)
    distance = walk((SPEED, 0.0, 0.0), PATIENCE * settings.distance / SPEED, settings.distance)
    walk((0.0, 0.0, 0.0), 2.0)
    run.samples |= {"distance": [distance], "slip": [float(held[2] - place_in_hand()[2])]}
    if distance < settings.distance:
        raise Failure(f"it walked only {distance:.2f} m")


SCENARIOS = {
    "carry": Scenario(
        carry, CarrySettings, (*HANDS, *FEET), {"distance": "m", "slip": "m"}, furnish
    )
}
