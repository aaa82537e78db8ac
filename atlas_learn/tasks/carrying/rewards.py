"""The rewards and the termination for handling a load. The walker's rewards apply too."""

from dataclasses import dataclass

from torch import Tensor, exp

from atlas_learn.envs.batch import squares
from atlas_learn.rl.task import Reward
from atlas_learn.tasks.velocity.rewards import velocity_error
from atlas_learn.tasks.velocity.state import LocomotionState

SOFT_LANDING = 0.15  # m/s; any faster costs
BUMP_COST, GIVING_UP_COST = 5.0, 3.0  # for each m/s, and once


@dataclass(frozen=True)
class GraspState:
    """The true state after a step, in the heading frame. A missing load's errors are 0."""

    locomotion: LocomotionState  # relative to the reference
    height_error: Tensor  # m
    tilt_error: Tensor  # between the load's up and the reference's
    place: Tensor  # m, of the load's centre from the hands
    slip: Tensor  # m/s, of the hands on it
    jolt: Tensor  # g, of its vertical acceleration while it is carried
    landing_speed: Tensor  # m/s, of its corners near its ground
    untouched: Tensor  # the share of the recipe's `touches` that are due and missing
    hand_error: Tensor  # m, from the feet; 0 unless squatting
    holding: Tensor  # what the reference does now
    reaching: Tensor
    shuffling: Tensor  # a foot is in the air in mid-lift
    crowding: Tensor  # m by which it is being set down too near the feet
    sway: Tensor  # m of the capture point from the feet, while squatting
    rocking: Tensor  # N·m of both ankles, while squatting; at 120 or so, toes or heels rise
    upper_load: Tensor  # torque over continuous torque, of the waist and the arms
    upper_output: Tensor
    dropped: Tensor
    declined: Tensor  # the load has been given up, or was never there
    declining: Tensor  # it is given up at this step, although it is there


# In place of the walker's rows. The penalties below are large, and the sum must stay above 0.
WALKING_REWARDS = {"alive": 3.0, "shortfall": -3.0}
REWARDS: dict[str, Reward[GraspState]] = {
    "load_height": Reward(1.2, lambda h: ~h.declined * exp(-((h.height_error / 0.08) ** 2))),
    "load_tilt": Reward(1.2, lambda h: ~h.declined * exp(-squares(h.tilt_error) / 0.04)),
    "touch": Reward(-1.5, lambda h: h.untouched),
    "grip_slip": Reward(-4.0, lambda h: h.holding * h.slip.clamp(max=0.4)),
    "jolt": Reward(-3.0, lambda h: h.jolt.clamp(-0.8, 0.8) ** 2),
    "reach": Reward(1.2, lambda h: exp(-squares(h.hand_error).mean(dim=1) / 0.008)),
    "high_hands": Reward(-8.0, lambda h: h.hand_error[..., 2].mean(dim=1).clamp(0, 0.15)),
    "misplaced_hands": Reward(-10.0, lambda h: h.reaching * h.hand_error[..., 0].mean(dim=1).abs()),
    "dawdling": Reward(-2.0, lambda h: velocity_error(h.locomotion).clamp(max=0.6)),
    "shuffling": Reward(-1.0, lambda h: h.shuffling.float()),
    "crowding": Reward(-10.0, lambda h: h.crowding.clamp(0, 0.12)),
    "sway": Reward(-40.0, lambda h: squares((h.sway.abs() - 0.05).clamp(0, 0.15))),
    "ankle_strain": Reward(-0.6, lambda h: (h.rocking / 100) ** 2),
    "upper_heat": Reward(-0.08, lambda h: squares(h.upper_load)),  # so it squeezes no harder
    "improvising": Reward(-0.01, lambda h: squares(h.upper_output)),
}


def has_fallen(h: GraspState) -> Tensor:
    """Choose the episodes in which the robot is too far from the reference to go on."""
    return (h.locomotion.gravity[:, 2] > -0.75) | (h.locomotion.height_error < -0.25)


def bump(h: GraspState) -> Tensor:
    """Return a landing's excess speed."""
    return (h.landing_speed - SOFT_LANDING).clamp(0, 0.6)


def cost(h: GraspState) -> Tensor:
    """Return the price of what is too brief to count inside the clipped sum of the rewards."""
    return BUMP_COST * bump(h) + GIVING_UP_COST * h.declining
