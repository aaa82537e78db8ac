"""Observation terms, written once for training and for running.

A term is made once from its `Binding`, and then reads `Senses` at every step. Values lie along
the last axis. In training a batch axis comes before it, and the arrays are torch's.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from importlib.metadata import entry_points
from typing import Any, TypeAlias

import numpy as np
from array_api_compat import device

from atlas_core.arrays import Array
from atlas_core.errors import AtlasError, unknown
from atlas_core.rotations import roll_pitch, wrap_where
from atlas_policy.contract import OF_REFERENCE, HeightScan, Observation
from atlas_policy.mirror import SCALAR, SPIN, VECTOR, Mirror

GROUP = "atlas_humanoid.terms"  # the entry points of other packages' terms
UNWRAPPED = 3.0  # rad, safely under π: wrapping leaves a smaller angle as it is


@dataclass(slots=True)
class Senses:
    """All that a policy may know. Vectors are in the frame of the contract's IMU."""

    joint_position: Array  # rad
    joint_velocity: Array  # rad/s
    angular_velocity: Array  # rad/s
    gravity: Array  # unit vector, pointing down
    linear_velocity: Array  # m/s, estimated
    velocity_command: Array  # forward and sideways in m/s, turn in rad/s
    height_command: Array  # m, one column
    last_action: Array
    time: Array  # s since the policy took over, or the gait whose clock it continues; one column
    joint_torque: Array = None  # N·m
    acceleration: Array = None  # m/s², as the IMU measures it
    start_direction: Array = None  # level unit vector, where the base faced as the policy took over
    lift_phase: Array = None  # s into a lift, then 1 on the way up, 0 at the top, -1 going down
    # Of a reference motion: its driven joints, and its anchor as seen from the robot's own.
    # Each has its values at every step of the contract's `reference_window`, one after another.
    reference_joint_position: Array = None  # rad
    reference_joint_velocity: Array = None  # rad/s
    reference_offset: Array = None  # m
    reference_orientation: Array = None  # two columns of the rotation matrix, row by row
    height_scan: Array = None  # m above the ground, at each point of the contract's grid
    reference_height: Array = None  # m, of the anchor above the floor
    reference_gravity: Array = None  # this and the rest are in the frame of the reference's anchor
    reference_roll_pitch: Array = None  # rad
    reference_linear_velocity: Array = None  # m/s
    reference_angular_velocity: Array = None  # rad/s


def sense_widths(
    sensed: int, driven: int, scan: HeightScan | None = None, frames: int = 1
) -> dict[str, int]:
    """Return the width of each field of `Senses`, for these joints, grid and reference frames."""
    widths = {field.name: 3 for field in fields(Senses)} | {"reference_orientation": 6}
    widths |= dict.fromkeys(["joint_position", "joint_velocity", "joint_torque"], sensed)
    widths |= dict.fromkeys(["reference_joint_position", "reference_joint_velocity"], driven)
    widths |= {"reference_height": 1, "reference_roll_pitch": 2}
    widths |= {name: frames * widths[name] for name in widths if name.startswith(OF_REFERENCE)}
    widths["height_scan"] = math.prod((scan or HeightScan()).shape)
    return widths | {"last_action": driven, "height_command": 1, "time": 1, "lift_phase": 2}


@dataclass(frozen=True, slots=True)
class Binding:
    """One observation's settings, resolved against a robot."""

    observation: Observation
    xp: Any  # the array namespace
    floats: Callable[[Sequence[float]], Array]  # makes a constant of the right type and device
    columns: list[int]  # of its joints in `Senses`
    defaults: list[float]  # rad
    continuous: list[bool]  # true for a joint without end stops


@dataclass(frozen=True, slots=True)
class Picked:
    """A term that only picks from one of the senses. All such terms are read in one gather."""

    sense: str
    columns: Sequence[int] | None = None
    offsets: Sequence[float] | None = None  # subtracted


Reader: TypeAlias = Callable[[Senses], Array]
Term: TypeAlias = Callable[[Binding], Picked | Reader]
MirrorRule: TypeAlias = Mirror | Callable[[Mirror], Mirror]  # or made from the mirror of its joints


def mirrored(rule: MirrorRule) -> Callable[[Term], Term]:
    """Says how a term's values change when left and right trade places, which training needs."""

    def mark(term: Term) -> Term:
        vars(term)["mirror"] = rule
        return term

    return mark


def _like_joints(joints: Mirror) -> Mirror:
    return joints


def _like_cosines_and_sines(joints: Mirror) -> Mirror:
    return Mirror.joined([Mirror(joints.source, (1.0,) * len(joints.source)), joints])


@mirrored(_like_joints)
def joint_position(term: Binding) -> Picked | Reader:
    """Observe angles from the default pose, wrapped so that the tenth turn looks like the first."""
    if not any(term.continuous):
        return Picked("joint_position", term.columns, term.defaults)
    continuous, angles = term.floats(term.continuous), _from_default(term)

    def read(senses: Senses) -> Array:
        values = angles(senses)
        if values.ndim == 1 and max(map(abs, values.tolist())) < UNWRAPPED:
            return values  # one robot, which mostly has nothing to wrap
        return wrap_where(continuous, values)

    return read


@mirrored(_like_cosines_and_sines)
def joint_direction(term: Binding) -> Reader:
    """Observe the angles' cosines, then sines, which do not jump as a joint turns right round."""
    xp, from_default = term.xp, _from_default(term)

    def read(senses: Senses) -> Array:
        angles = from_default(senses)
        return xp.concat([xp.cos(angles), xp.sin(angles)], axis=-1)

    return read


@mirrored(Mirror.joined([Mirror.swapping(1)] * 2))
def gait_clock(term: Binding) -> Reader:
    """Cosines, then sines, of the left and right leg's phases, which start at 0 and π."""
    if term.observation.period is None:
        raise AtlasError("the term 'gait_clock' needs a 'period'")
    xp, speed = term.xp, math.tau / term.observation.period

    def read(senses: Senses) -> Array:
        if senses.time.ndim == 1:  # one robot, for which plain numbers are quicker
            cos, sin = math.cos(phase := speed * senses.time.item()), math.sin(phase)
            return np.array((cos, -cos, sin, -sin))
        cosines, sines = xp.cos(speed * senses.time), xp.sin(speed * senses.time)
        return xp.concat([cosines, -cosines, sines, -sines], axis=-1)

    return read


@mirrored(SCALAR)
def rolling_error(term: Binding) -> Reader:
    """How much faster than the forward command its wheels roll, on average."""
    if (radius := term.observation.radius) is None:
        raise AtlasError("the term 'rolling_error' needs a 'radius'")

    def read(senses: Senses) -> Array:
        spin = term.xp.mean(senses.joint_velocity[..., term.columns], axis=-1, keepdims=True)
        return radius * spin - senses.velocity_command[..., :1]

    return read


def _from_default(term: Binding) -> Reader:
    defaults = term.floats(term.defaults)
    columns = term.xp.asarray(term.columns, device=device(defaults))

    def read(senses: Senses) -> Array:
        angles = senses.joint_position  # for one robot, an ellipsis is much the slower
        return (angles[columns] if angles.ndim == 1 else angles[..., columns]) - defaults

    return read


def _whole(sense: str, rule: MirrorRule | None = None) -> Term:
    def pick(_: Binding) -> Picked:
        return Picked(sense)

    return mirrored(rule)(pick) if rule else pick


def _of_joints(sense: str) -> Term:
    return mirrored(_like_joints)(lambda term: Picked(sense, term.columns))


TERMS: dict[str, Term] = {
    "angular_velocity": _whole("angular_velocity", SPIN),
    "gravity": _whole("gravity", VECTOR),
    "roll_pitch": mirrored(Mirror.flipping(-1, 1))(lambda _: lambda s: roll_pitch(s.gravity)),
    "start_direction": _whole("start_direction", VECTOR),
    "linear_velocity": _whole("linear_velocity", VECTOR),
    "acceleration": _whole("acceleration", VECTOR),
    "joint_position": joint_position,
    "joint_angle": _of_joints("joint_position"),
    "joint_direction": joint_direction,
    "joint_velocity": _of_joints("joint_velocity"),
    "joint_torque": _of_joints("joint_torque"),
    "velocity_command": _whole("velocity_command", Mirror.flipping(1, -1, -1)),
    "height_command": _whole("height_command", SCALAR),
    "height_scan": _whole("height_scan", lambda points: points),
    "rolling_error": rolling_error,
    "last_action": _whole("last_action", _like_joints),
    "gait_clock": gait_clock,
    "time": _whole("time", SCALAR),
    "lift_phase": _whole("lift_phase"),
    **{it.name: _whole(it.name) for it in fields(Senses) if it.name.startswith(OF_REFERENCE)},
}


def term_names() -> list[str]:
    """List the built-in observation terms, and those of installed packages."""
    return [*TERMS, *sorted(entry_points(group=GROUP).names - TERMS.keys())]


def find_term(name: str) -> Term:
    """Return the observation term of this name, built in or from an entry point."""
    if name in TERMS:
        return TERMS[name]
    if name not in term_names():
        raise AtlasError(unknown("observation term", name, term_names()))
    try:
        return entry_points(group=GROUP)[name].load()
    except (ImportError, AttributeError) as error:
        raise AtlasError(f"the observation term '{name}' cannot be loaded: {error}") from None


def term_mirror(name: str, joints: Mirror) -> Mirror:
    """Return the mirror of a term's values, given that of the joints or points it observes."""
    rule: MirrorRule | None = getattr(find_term(name), "mirror", None)
    if rule is None:
        raise AtlasError(
            f"this task learns from mirror images, and the observation term '{name}' does not say "
            "how it mirrors: decorate it with atlas_policy.terms.mirrored"
        )
    return rule if isinstance(rule, Mirror) else rule(joints)
