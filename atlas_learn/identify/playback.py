"""A programme as an ordinary behavior, so that it reaches the drives as any policy would."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from atlas_core.files import replacing, write_yaml
from atlas_core.robot import Robot
from atlas_learn.identify.excitation import RATE, Programme
from atlas_policy.contract import METADATA_KEY, Contract, DrivenJoint, Observation


def write_behavior(programme: Programme, robot: Robot, record: Path) -> None:
    """The behavior is named after `record`, and its graph is put beside that."""
    (i,) = robot.indices([programme.joint])
    home = robot.home[i]
    joint = DrivenJoint(
        name=programme.joint,
        default=0.0 if programme.spins else home,
        scale=1.0,
        kp=0.0 if programme.spins else robot.kp[i],
        kd=programme.kd,
        target="velocity" if programme.spins else "position",
    )
    contract = Contract(
        version=1,
        rate=RATE,
        joints=[joint],
        observations=[Observation(term="time", scale=RATE)],
        action_clip=1000.0,
        duration=programme.duration,
    )
    constants = {
        "table": (programme.targets - joint.default).astype(np.float32),
        "last": np.array(len(programme.targets) - 1, np.float32),
    }
    nodes = [
        helper.make_node("Min", ["tick", "last"], ["bounded"]),
        helper.make_node("Round", ["bounded"], ["whole"]),
        helper.make_node("Cast", ["whole"], ["row"], to=TensorProto.INT64),
        helper.make_node("Gather", ["table", "row"], ["action"]),
    ]
    ends = [
        [helper.make_tensor_value_info(n, TensorProto.FLOAT, [1, 1])] for n in ("tick", "action")
    ]
    tensors = [numpy_helper.from_array(value, name) for name, value in constants.items()]
    graph = helper.make_graph(nodes, "playback", ends[0], ends[1], tensors)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    helper.set_model_props(model, {METADATA_KEY: contract.model_dump_json()})
    with replacing(record.with_suffix(".onnx")) as scratch:
        onnx.save(model, scratch)
    behavior = {
        "version": 1,
        "name": record.stem,
        "description": f"Sweeps, a chirp and steps on {programme.joint}",
        "policy": record.with_suffix(".onnx").name,
        "entry": {"max_pose_error": 3.2},  # a wheel has no home, and `hold` comes before it
    }
    write_yaml(record, behavior)
