"""Small exports as other frameworks write them, for four joints of the biped."""

import json

import numpy as np
import onnx
from graphs import linear_policy
from onnx import TensorProto, helper, numpy_helper
from transforms3d.euler import euler2quat

from atlas_core.msgs.types import ImuSample, JointState
from atlas_policy.importing.convert import convert
from atlas_policy.importing.draft import ImportRequest

# The policy's order, which is not the robot's.
JOINTS = ["right_knee", "waist_pitch", "left_knee", "waist_roll"]
KP, KD, DEFAULTS = [150, 80, 150, 40], [4, 3, 4, 1], [0.5, 0.1, 0.5, 0.0]


def weights(width, outputs=4):
    return np.random.default_rng(width).normal(0, 0.3, (width, outputs))


def graph_with(path, width, metadata=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    return with_metadata(linear_policy(path, weights(width)), metadata or {})


def with_metadata(path, metadata):
    model = onnx.load(path)
    helper.set_model_props(model, metadata)
    onnx.save(model, path)
    return path


def graph_of(path, nodes, inputs, outputs, constants, opset=17):
    """Nodes are (operator, inputs, output, attributes), and tensors have their shapes by name."""

    def tensors(shapes):
        return [helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in shapes.items()]

    graph = helper.make_graph(
        [helper.make_node(op, ins.split(), [out], **dict(*more)) for op, ins, out, *more in nodes],
        "test",
        tensors(inputs),
        tensors(outputs),
        [numpy_helper.from_array(np.float32(value), name) for name, value in constants.items()],
    )
    opsets = [helper.make_opsetid("", opset)]
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=opsets), path)
    return path


def tracking_graph(path, width, tables, metadata):
    """Its further outputs are the tables' rows at the input `time_step`."""
    nodes = [
        ("MatMul", "obs weights", "actions"),
        ("Cast", "time_step", "whole", {"to": TensorProto.INT64}),
        ("Squeeze", "whole", "row", {"axes": [1]}),
        *(("Gather", f"all_{name} row", name) for name in tables),
    ]
    inputs = {"obs": [1, width], "time_step": [1, 1]}
    outputs = {"actions": [1, 4]} | {name: [1, *rows.shape[1:]] for name, rows in tables.items()}
    constants = {"weights": weights(width)} | {f"all_{name}": rows for name, rows in tables.items()}
    return with_metadata(graph_of(path, nodes, inputs, outputs, constants, opset=11), metadata)


def mjlab_metadata(**changes):
    def text(entry):
        if isinstance(entry, tuple):
            return ";".join(map(text, entry))
        return entry if isinstance(entry, str) else f"{entry:.3f}"

    lists = {
        "joint_names": JOINTS,
        "joint_stiffness": KP,
        "joint_damping": KD,
        "default_joint_pos": DEFAULTS,
        "action_scale": [0.5],
        "command_names": ["twist"],
        "observation_names": ["base_ang_vel", "joint_pos", "command"],
    }
    return {key: ",".join(map(text, values)) for key, values in (lists | changes).items()}


def holosoma_metadata(**changes):
    values = {"dof_names": JOINTS, "kp": KP, "kd": KD, "command_ranges": None} | changes
    return {key: json.dumps(value) for key, value in values.items()}


def imported(source, robot, **options):
    return convert(ImportRequest(source, **options), robot, source / "unwritten.onnx")


class RandomSenses:
    """Random senses, and what they are for the four joints."""

    def __init__(self, robot, step, command=(0.3, -0.2, 0.1)):
        rng, count = np.random.default_rng(step), len(robot.joints)
        position, velocity = robot.home + rng.normal(0, 0.2, count), rng.normal(0, 2, count)
        self.state = JointState(7 + step / 50, robot.joints, position, velocity, np.zeros(count))
        self.gyro, self.velocity = rng.normal(size=(2, 3))
        roll = rng.normal(0, 0.3)
        self.imu = ImuSample(0.0, "", euler2quat(roll, 0, 3.0), self.gyro, np.zeros(3))
        self.gravity = -np.array([0, np.sin(roll), np.cos(roll)])
        self.q, self.dq = position[robot.indices(JOINTS)], velocity[robot.indices(JOINTS)]
        self.command, self.is_first = np.array(command, float), step == 0

    def given_to(self, policy, position=(0, 0, 0)):
        estimates = self.velocity, (self.command, 0.0), np.array(position, float)
        return policy.step(self.state, self.imu, *estimates, reset=self.is_first)


def assert_close(actual, *parts):
    np.testing.assert_allclose(actual, np.hstack(parts), atol=1e-5)
