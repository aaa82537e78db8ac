"""An assistive-force curriculum: a PD wrench pulls the base towards the reference, and fades."""

import torch
from torch import Tensor

from atlas_learn.envs.batch import concat
from atlas_learn.tasks.tracking.rewards import TrackingErrors

LIFT, DRAG = 25.0, 4.0  # 1/s² and 1/s, on the height and the velocity
RIGHTING, BRAKING = 4.0, 0.3  # m²/s² and m²/s, on the orientation and the spin
TOLERATED_FAILURES = 12.0  # a minute; with fewer, it fades
FADE = 0.02  # of the whole force, at each update
GONE_BY = 0.35  # of a run, however it goes


def assisting_force(strength: float, size: float, e: TrackingErrors, rotation: Tensor) -> Tensor:
    """Return the wrench on the base. `strength` is in kg, and `size` is 1 for the built-in body."""
    sag = torch.nn.functional.pad(e.height[:, None], (2, 0))
    torque = size**2 * (RIGHTING * rotation + BRAKING * e.spin)  # as the inertia is scaled
    return -strength * concat(LIFT * sag + DRAG * e.velocity, torque)


def rotation_error(orientation: Tensor, wanted: Tensor) -> Tensor:
    """Approximate the rotation vector from `wanted` to `orientation`, in the body's frame."""
    w, v, wanted_w, wanted_v = orientation[:, :1], orientation[:, 1:], wanted[:, :1], wanted[:, 1:]
    sign = (orientation * wanted).sum(dim=1, keepdim=True).sign()
    return 2 * sign * (wanted_w * v - w * wanted_v - torch.linalg.cross(wanted_v, v))


def next_level(level: float, failures_per_minute: float, progress: float) -> float:
    """Return the curriculum's level after an update. The force is whole at 0, and gone at 1."""
    earned = level + FADE * (failures_per_minute < TOLERATED_FAILURES)
    return min(max(earned, progress / GONE_BY), 1.0)
