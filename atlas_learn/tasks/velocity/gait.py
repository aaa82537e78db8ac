"""A recipe fitted to a robot: the joints' roles, the gains, the ranges and the contract."""

import copy
import math
from collections.abc import Iterable

import mujoco
import numpy as np

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError, naming
from atlas_core.files import Range, parse
from atlas_core.robot import GRAVITY, Robot
from atlas_learn import RATE
from atlas_learn.tasks.residual_policy import driven_joints
from atlas_learn.tasks.velocity.legs import Legs
from atlas_learn.tasks.velocity.recipe import GaitRecipe
from atlas_policy.contract import Commands, Contract, HeightScan, Observation
from atlas_sim.body_plan import BodyPlan

HEIGHT_SCALE = 4.0  # of the observed height command, 1/m
SCAN_SCALE, SCAN_REACH = 3.0, 0.7  # of the observed height scan in 1/m, and m above and below
SLIGHT_LEVER = 0.2  # of the leg's length; an arm joint that moves its hand less is locked
SATURATING_ERROR = 0.8  # rad; no kp is so high that a smaller error asks for the peak torque
DAMPING_TIME = 0.05  # s, kd over kp
GAIN_LEEWAY = 1.25  # the robot file's gains are kept as far as they are within this factor
TRUNK_SCALE = 0.4  # of the action scale, for a trunk that has been made stiff
MAX_STRAIN = 1.0  # of a peak torque, to stand on one leg


class Gait:
    """Scales a recipe to a robot's size, and refuses a robot that it cannot be trained on."""

    def __init__(self, recipe: GaitRecipe, robot: Robot) -> None:
        self.recipe = recipe
        with naming(robot.path):
            if not robot.file.floating or len(robot.file.feet) != 2:
                raise AtlasError(f"'{recipe.name}' needs a floating robot with two 'feet'")
            self.body = body = BodyPlan(robot)
            self.wheels = body.wheels
            self._check_legs()
            self._find_roles()
            self.legs = Legs(body, self.driven)
            stepping = recipe.stepping
            self.period = round(body.pace * stepping.period, 2) if stepping else 1.0  # s
            self.step_height = body.size * stepping.height if stepping else 0.0  # m
            self._check_strength()
        self.robot = self._with_gains(robot)
        self.crouch = self._deepest_crouch()
        payload = _times(recipe.randomisation.payload, body.heft)
        shift = _times(recipe.randomisation.mass_shift, body.size)
        self.ranges = recipe.randomisation.model_copy(
            update={"payload": payload, "mass_shift": shift}
        )
        self.contract = self._contract()

    def joints_of(self, names: Iterable[str]) -> list[str]:
        """Return the joints that these roles, groups or patterns name, in the model's order."""
        robot, found = self.body.robot, set[str]()
        for name in names:
            if name in self._roles:
                found.update(self._roles[name])
            elif name in robot.groups:
                found.update(robot.joints[i] for i in robot.groups[name])
            else:
                found.update(robot.matching([name]))
        return [joint for joint in robot.joints if joint in found - robot.urdf.passive]

    def upper_poses(self, count: int, rng: np.random.Generator) -> Floats:
        """Draw poses of the `upper` joints in which the robot does not touch itself.

        Home comes first, and last those that move the centre of mass furthest from there.
        """
        body, robot, reach = self.body, self.body.robot, self.recipe.upper_body
        tables = [
            dict.fromkeys(body.about("y", self._roles["lean"]), reach.lean),
            dict.fromkeys(body.about("x", self._roles["lean"]), reach.side_lean),
            dict.fromkeys(self._roles["twist"], reach.twist),
        ]
        trunk = np.array([sum(table.get(j, 0) for table in tables) for j in robot.joints])
        arms = reach.arms * np.isin(robot.joints, self._roles["arms"])
        poses, at_home = [robot.home], self._self_contacts(robot.home)
        for _ in range(20 * count):
            # Poses near home are the usual ones, and a trunk that is upright.
            far = trunk * (rng.random() < 0.5) + arms * rng.uniform(0.1, 1)
            far *= rng.random(len(far)) < 0.75
            lowest, highest = robot.home - far, robot.home + far
            pose = rng.uniform(lowest.clip(min=robot.lower), highest.clip(max=robot.upper))
            if self._self_contacts(pose) <= at_home:
                poses.append(pose)
            if len(poses) == count:
                break
        centres = np.array([body.posed(pose).subtree_com[0, :2].copy() for pose in poses])
        order = np.linalg.norm(centres - centres[0], axis=1).argsort(kind="stable")
        return np.array(poses)[order][:, robot.indices(self.upper)]

    def _self_contacts(self, pose: Floats) -> int:
        model, data = self.body.model, self.body.posed(pose)
        mujoco.mj_collision(model, data)
        return int(model.geom_bodyid[data.contact.geom].all(axis=1).sum())

    def _check_legs(self) -> None:
        name, body = self.recipe.name, self.body
        if passive := body.robot.urdf.passive & set(body.robot.leg_joints):
            raise AtlasError(f"'{name}' cannot step with a passive leg joint, as '{min(passive)}'")
        if self.recipe.stepping and self.wheels:
            raise AtlasError(f"'{name}' is for feet, and '{self.wheels[0]}' is a wheel (kp 0)")
        if self.recipe.balancing and [leg[-1] for leg in body.legs] != self.wheels:
            raise AtlasError(f"'{name}' needs a wheel (a joint with kp 0) at the end of each leg")
        for foot, leg in zip(body.feet, body.legs, strict=True):
            if len(leg) not in (5, 6):
                raise AtlasError(
                    f"'{name}' needs legs of five or six joints, and '{foot}' is on {len(leg)}"
                )
            if not body.robot.urdf.contact_spheres(foot).any():
                raise AtlasError(f"the foot '{foot}' has no shape to stand on; give it 'soles'")

    def _check_strength(self) -> None:
        if not self.legs.can_fold(self.step_height):
            raise AtlasError(
                f"from the home pose its legs cannot lift a level foot by {self.step_height:.2f} m "
                "and stay off their end stops; bend the knees a little there, or check the limits"
            )
        if self.recipe.stepping and (strain := self.legs.strain(0.0)) > MAX_STRAIN:
            raise AtlasError(
                f"standing on one leg takes {strain:.1f} times a peak torque; check the masses "
                "and the actuators"
            )

    def _find_roles(self) -> None:
        body, robot = self.body, self.body.robot
        leg_groups = robot.groups_of(robot.leg_joints)
        self._roles = {
            "legs": [robot.joints[i] for group in leg_groups for i in robot.groups[group]],
            "wheels": self.wheels,
            "trunk": body.trunk,
            "shoulders": [joint for arm in body.arms for joint in arm[:2]],
        }
        self._soft_trunk = self.joints_of(robot.groups_of(body.trunk)) * self._is_trunk_soft()
        self.driven = self.joints_of([*self.recipe.actions.joints, *self._soft_trunk])
        if left_out := set(robot.leg_joints) - set(self.driven):
            raise AtlasError(f"actions: the policy must drive the leg joint '{min(left_out)}'")
        trunk = [joint for joint in body.trunk if joint not in self.driven]
        twist = body.about("z", trunk)
        self._roles |= {
            "angled": [joint for joint in self.driven if joint not in self.wheels],
            "twist": twist,
            "lean": [joint for joint in trunk if joint not in twist],
            "arms": [joint for joint in self._swinging() if joint not in self.driven],
        }
        self._roles["upper"] = self.upper = self.joints_of(["twist", "lean", "arms"])

    def _is_trunk_soft(self) -> bool:
        """Whether the trunk, held by gains below the legs', would sway with every step."""
        actions, robot = self.recipe.actions, self.body.robot
        if not (actions.stiffness and actions.trunk_stiffness):
            return False
        softest = robot.kp[robot.indices(self.body.trunk)].min(initial=math.inf)
        return bool(softest < actions.stiffness * self._gravity_stiffness)

    @property
    def _gravity_stiffness(self) -> float:
        """The weight times the leg's length, in N·m/rad."""
        return self.body.mass * GRAVITY * self.body.leg_length

    def _swinging(self) -> list[str]:
        """Return the arm joints that move a hand far enough to matter for balance."""
        body, robot, rng = self.body, self.body.robot, np.random.default_rng(0)
        levers: dict[str, float] = {}
        for offsets in rng.uniform(-1.5, 1.5, (30, len(robot.joints))):
            data = body.posed((robot.home + offsets).clip(robot.lower, robot.upper))
            for hand, arm in zip(robot.file.hands, body.arms, strict=True):
                for name in arm:
                    joint = data.joint(name)
                    lever = np.cross(joint.xaxis, data.body(hand).xipos - joint.xanchor)
                    levers[name] = max(levers.get(name, 0.0), math.hypot(*lever))
        far = [[levers[joint] > SLIGHT_LEVER * body.leg_length for joint in a] for a in body.arms]
        deepest = max((i + 1 for arm in far for i, matters in enumerate(arm) if matters), default=0)
        return [joint for arm in body.arms for joint in arm[:deepest]]

    def _with_gains(self, robot: Robot) -> Robot:
        """Gains in proportion to the weight make each robot the same problem to learn."""
        if (stiffness := self.recipe.actions.stiffness) is None:
            return robot
        body, tuned = self.body, copy.copy(robot)
        tuned.kp, tuned.kd = robot.kp.copy(), robot.kd.copy()
        rows = robot.indices(self._roles["angled"])
        kp = np.minimum(stiffness * self._gravity_stiffness, robot.peak_torque / SATURATING_ERROR)
        if trunk_stiffness := self.recipe.actions.trunk_stiffness:
            kp[robot.indices(self._soft_trunk)] = trunk_stiffness * self._gravity_stiffness
        kp = kp[rows]
        for gains, wanted in ((tuned.kp, kp), (tuned.kd, kp * DAMPING_TIME * body.pace)):
            gains[rows] = gains[rows].clip(wanted / GAIN_LEEWAY, wanted * GAIN_LEEWAY).round(2)
        return tuned

    def _deepest_crouch(self) -> float:
        """Return as much of the recipe's crouch as the legs can reach and bear, in m."""
        feet = 1 if self.recipe.stepping else 2
        for depth in self.body.size * self.recipe.commands.crouch * np.linspace(1, 0.1, 10):
            if self.legs.can_fold(depth) and self.legs.strain(depth) <= feet * MAX_STRAIN:
                return round(float(depth), 3)
        return 0.0

    def _contract(self) -> Contract:
        body, robot, actions = self.body, self.robot, self.recipe.actions
        wanted, pace, tall = self.recipe.commands, body.pace, round(body.standing_height, 3)
        forward, sideways, turn = wanted.scale
        # The networks read these by position, from the end.
        commands = [
            Observation(term="velocity_command", scale=[forward / pace, sideways / pace, turn]),
            Observation(term="height_command", offset=tall, scale=HEIGHT_SCALE / body.size),
            *[Observation(term="gait_clock", period=self.period)] * bool(self.recipe.stepping),
        ]
        observations = [self._resolved(name) for name in self.recipe.observations]
        if scan := self._scan():  # first, where a warm start puts the inputs that it lacks
            clip, scale = _times((-SCAN_REACH, SCAN_REACH), body.size), SCAN_SCALE / body.size
            observations.insert(
                0, Observation(term="height_scan", offset=tall, clip=clip, scale=scale)
            )
        joints = driven_joints(robot, self.driven, actions.scale, actions.wheel_scale)
        gentle = {"scale": TRUNK_SCALE * actions.scale}
        return Contract(
            version=1,
            rate=RATE,
            joints=[
                j.model_copy(update=gentle) if j.name in self._soft_trunk else j for j in joints
            ],
            watched=dict(zip(self.upper, robot.home[robot.indices(self.upper)], strict=True)),
            observations=[*filter(None, observations), *commands],
            base_point=None if np.allclose(robot.imu_rotation, np.eye(3)) else (0, 0, 0),
            height_scan=scan,
            action_clip=actions.clip,
            commands=Commands(
                forward=_times(wanted.forward, pace),
                sideways=_times(wanted.sideways, pace),
                turn=wanted.turn,
                height=(round(tall - self.crouch, 3), tall),
                acceleration=wanted.acceleration,
                crouch_slowing=wanted.crouch_slowing,
                centripetal=wanted.centripetal,
            ),
            plant=dict(self.ranges),
        )

    def _scan(self) -> HeightScan | None:
        if (scan := self.recipe.height_scan) is None:
            return None
        size = self.body.size
        return HeightScan(
            size=(size * scan.size[0], size * scan.size[1]),
            resolution=size * scan.resolution,
            ahead=size * scan.ahead,
            max_step=scan.max_step and size * scan.max_step,
        )

    def _resolved(self, name: str) -> Observation | None:
        """Put joints in place of roles. A row whose role this robot lacks is left out."""
        row = self.recipe.observations[name]
        keys = row.model_dump(exclude={"wheel_scale"})
        with naming(f"observations: {name}"):
            joints = self.driven if row.joints is None else self.joints_of(row.joints)
            if locked := set(joints) - {*self.driven, *self.upper}:
                raise AtlasError(f"the joint '{min(locked)}' is locked in training")
        if row.joints is not None:
            keys["joints"] = joints
        if row.wheel_scale is not None:
            keys["scale"] = [row.wheel_scale if j in self.wheels else row.scale for j in joints]
        if row.term == "rolling_error":
            keys["radius"] = row.radius or self.wheel_radius
        return parse(Observation, keys, f"observations: {name}") if joints else None

    @property
    def wheel_radius(self) -> float:
        """The height of a wheel's axle over the floor, in m."""
        axle = self.body.data.joint(self.body.legs[0][-1]).xanchor[2]
        return round(self.body.standing_height + float(axle), 3)


def _times(bounds: Range, factor: float) -> Range:
    return round(factor * bounds[0], 3), round(factor * bounds[1], 3)
