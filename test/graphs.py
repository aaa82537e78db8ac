"""Small ONNX policies for tests."""

import json

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from atlas_policy.contract import METADATA_KEY


def neck_contract(**changes):
    joints = [
        {"name": "neck_pitch", "default": 0.1, "scale": 0.5, "kp": 40, "kd": 2},
        {"name": "neck_yaw", "default": 0.0, "scale": 0.5, "kp": 50, "kd": 3},
    ]
    return {
        "version": 1,
        "rate": 50,
        "joints": joints,
        "observations": [{"term": "joint_position"}],
    } | changes


def linear_policy(path, weights, contract=None, bias=0.0):
    """action = observation @ weights + bias"""
    weights = np.asarray(weights, np.float32)
    constants = {"weights": weights, "bias": np.full(weights.shape[1], bias, np.float32)}
    graph = helper.make_graph(
        [helper.make_node("Gemm", ["in", *constants], ["out"])],
        "linear",
        [helper.make_tensor_value_info("in", TensorProto.FLOAT, [1, weights.shape[0]])],
        [helper.make_tensor_value_info("out", TensorProto.FLOAT, [1, weights.shape[1]])],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    if contract is not None:
        helper.set_model_props(model, {METADATA_KEY: json.dumps(contract)})
    onnx.save(model, path)
    return path
