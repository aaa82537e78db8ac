"""A carrying policy's contract, and the behavior record under which it runs."""

from typing import Any

from atlas_core.files import merged
from atlas_learn import RATE
from atlas_learn.tasks.carrying.lift import Lift
from atlas_learn.tasks.residual_policy import driven_joints
from atlas_policy.contract import Contract, Observation

ACTION_SCALE = 0.25  # rad, as the walker's is
LEAST_TOLERANCE = 0.05  # m on an edge, and rad: the map tells no finer


def carrying_contract(lift: Lift) -> Contract:
    """Return a contract that drives every joint, and observes three terms and then the walker's."""
    robot, walker = lift.robot, lift.gait.contract
    joints = driven_joints(robot, robot.joints, ACTION_SCALE)
    upper = list(walker.watched)
    observations = [
        Observation(term="lift_phase"),  # the graph reads it by position
        Observation(term="joint_position", joints=upper, scale=6.0),
        Observation(term="last_action", select=robot.indices(upper).tolist(), scale=1.5),
    ]
    for observation in walker.observations:
        legs: dict[str, Any] = {"joints": observation.joints or walker.driven}
        if observation.term == "last_action":
            legs = {"select": robot.indices(walker.driven).tolist()}
        is_of_joints = observation.term.startswith(("joint_", "last_"))
        observations.append(observation.model_copy(update=legs if is_of_joints else {}))
    standing = (walker.commands.height[1],) * 2
    return Contract(
        version=1,
        rate=RATE,
        joints=joints,
        observations=observations,
        base_point=walker.base_point,
        action_clip=30.0,
        commands=lift.recipe.commands.model_copy(update={"height": standing}),
    )


def carrying_record(lift: Lift) -> dict[str, Any]:
    """Return the behavior's record. Its start accepts the loads and places that it trains on."""
    recipe, load, box = lift.recipe, lift.load, lift.load.box
    pickup = {
        "size": list(box.size),
        "position": [*load.position, load.height + box.size[2] / 2],
        "size_tolerance": max(*box.size_error[:2], LEAST_TOLERANCE),
        "height_tolerance": max(box.size_error[2], LEAST_TOLERANCE),
        "tolerance": max(box.shift, LEAST_TOLERANCE),
        "yaw_tolerance": round(max(box.turn, LEAST_TOLERANCE), 3),
    }
    record = {
        "version": 1,
        "name": recipe.name,
        "description": recipe.description,
        "robot": lift.robot.file.name,
        "policy": f"{recipe.name}.onnx",
        "entry": {
            "configurations": [lift.robot.file.configuration],
            "from_balance": True,
            "from_home": True,
            "max_speed": 0.3,
            "max_tilt": 0.2,
            "heat_margin": 40,
        },
        "envelope": {"max_tilt": 2.0},
        "hand_over": 0.1,
        "way_out": {"rewind": lift.duration, "needs_support": load.height > 0},
        # The map cannot tell a load from the table or the rack that it is on.
        "load": {} if load.supports else {"pickup": pickup},
        "successor": "walk",
    }
    return merged(record, recipe.behavior)
