"""The rewards and the termination for handling the fridge. The walker's rewards apply too."""

from dataclasses import dataclass

from torch import Tensor, exp

from atlas_learn.envs.batch import squares
from atlas_learn.rl.task import Reward
from atlas_learn.tasks.velocity.recipe import RewardRow
from atlas_learn.tasks.velocity.rewards import velocity_error
from atlas_learn.tasks.velocity.state import LocomotionState

LOST_HEIGHT, LOST_TILT = 0.22, 0.55  # m and about rad from the animation
SOFT_LANDING = 0.15  # m/s; any faster costs


@dataclass(frozen=True)
class GraspState:
    """The true state after a step, in the heading frame. Without a fridge, its errors are 0."""

    locomotion: LocomotionState  # relative to the animation
    height_error: Tensor  # m
    tilt_error: Tensor  # between its up and the animation's
    place: Tensor  # m, of its centre from the hands
    shallowness: Tensor  # m by which the hands are nearer its top than in the animation
    slip: Tensor  # m/s, of the hands on it
    jolt: Tensor  # g, of its vertical acceleration while it is carried
    landing_speed: Tensor  # m/s, of its corners near the floor
    arms: Tensor  # for each, whether it touches the fridge
    chest: Tensor
    hand_error: Tensor  # m, from the feet; 0 unless squatting
    squeezing: Tensor  # what the animation does now
    reaching: Tensor
    carrying: Tensor
    shuffling: Tensor  # a foot is in the air, other than in the carry
    crowding: Tensor  # m by which it is being set down too near the heels
    sway: Tensor  # m of the capture point from the feet, while squatting
    rocking: Tensor  # N·m of both ankles, while squatting; at 120 or so, toes or heels rise
    waist_load: Tensor  # torque over continuous torque
    upper_output: Tensor


# In place of the walker's rows. The penalties below are large, and the sum must stay above 0.
WALKING_REWARDS = {"alive": RewardRow(weight=2.6), "shortfall": RewardRow(weight=-3.0)}
REWARDS: dict[str, Reward[GraspState]] = {
    "fridge_height": Reward(1.2, lambda h: exp(-((h.height_error / 0.08) ** 2))),
    "fridge_tilt": Reward(1.2, lambda h: exp(-squares(h.tilt_error) / 0.04)),
    "grip": Reward(-0.8, lambda h: h.squeezing * ~h.arms.all(dim=1)),
    "shallow_grip": Reward(-14.0, lambda h: h.shallowness.clamp(0, 0.15)),
    "grip_slip": Reward(-4.0, lambda h: h.squeezing * h.slip.clamp(max=0.4)),
    "jolt": Reward(
        -3.0, lambda h: h.jolt.clamp(-0.8, 0.8) ** 2
    ),  # which a heavy one would slip under
    "reach": Reward(1.2, lambda h: exp(-squares(h.hand_error).mean(dim=1) / 0.008)),
    "high_hands": Reward(-8.0, lambda h: h.hand_error[..., 2].mean(dim=1).clamp(0, 0.15)),
    "misplaced_hands": Reward(-10.0, lambda h: h.reaching * h.hand_error[..., 0].mean(dim=1).abs()),
    "dawdling": Reward(-2.0, lambda h: velocity_error(h.locomotion).clamp(max=0.6)),
    "shuffling": Reward(-1.0, lambda h: h.shuffling.float()),
    "crowding": Reward(-10.0, lambda h: h.crowding.clamp(0, 0.12)),
    "sway": Reward(-40.0, lambda h: squares((h.sway.abs() - 0.05).clamp(0, 0.15))),
    "ankle_strain": Reward(-0.6, lambda h: (h.rocking / 100) ** 2),
    "waist_heat": Reward(-0.06, lambda h: h.waist_load**2),
    "improvising": Reward(-0.02, lambda h: squares(h.upper_output)),
}


def has_failed(h: GraspState) -> Tensor:
    """Choose the episodes in which robot or fridge is too far from the animation to go on."""
    fell = (h.locomotion.gravity[:, 2] > -0.75) | (h.locomotion.height_error < -0.25)
    return fell | (h.height_error.abs() > LOST_HEIGHT) | (squares(h.tilt_error) > LOST_TILT**2)


def bump(h: GraspState) -> Tensor:
    """Return a landing's excess speed. It is brief, so it is charged outside the clipped reward."""
    return (h.landing_speed - SOFT_LANDING).clamp(0, 0.6)
