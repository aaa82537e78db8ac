"""A graph and its contract, bound to a robot: senses in, joint setpoints out."""

import json
import logging
import math
from pathlib import Path

import numpy as np
from transforms3d.quaternions import mat2quat, qmult, quat2mat

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_core.files import locate, parse, read_yaml
from atlas_core.messages import KD, KP, POSITION, SETPOINT_ROWS, VELOCITY, ImuSample, JointState
from atlas_core.robot import Robot
from atlas_core.rotations import gravity_in_body, twist, wrap_where
from atlas_policy.actions import Actions
from atlas_policy.contract import METADATA_KEY, Contract
from atlas_policy.graph import Graph
from atlas_policy.observer import Observer
from atlas_policy.terms import Senses

YAML_SUFFIXES = (".yaml", ".yml")

logger = logging.getLogger(__name__)


class Policy:
    def __init__(self, path: Path, robot: Robot, provider: str = "cpu") -> None:
        """`path` is an ONNX file with a contract inside, or a contract that names its `graph`."""
        self.path = path
        self.contract, self._graph = _read(path, provider)
        self.metadata = self._graph.metadata
        self.joints = tuple(self.contract.driven)
        self.period = 1 / self.contract.rate
        try:
            robot.indices(self.contract.defaults)
            self._observer = Observer(self.contract, robot, robot.joints)
            self._check(robot)
        except AtlasError as error:
            raise AtlasError(f"{path}: {error}") from None
        self._columns = robot.indices(self.joints)
        self._continuous = robot.continuous[self._columns]
        self._actions = Actions(self.contract)
        self._setpoint = np.zeros((SETPOINT_ROWS, len(self.joints)))
        self._setpoint[KP] = [joint.kp for joint in self.contract.joints]
        self._setpoint[KD] = [joint.kd for joint in self.contract.joints]
        self._action: Floats = np.zeros((1, len(self.joints)))
        self._turns: Floats = np.zeros(len(self.joints))
        self._started = 0.0
        self._wheels = np.flatnonzero(
            [joint.target == "velocity" for joint in self.contract.joints]
        )
        self._base_in_imu = mat2quat(robot.imu_rotation.T)
        self._start_direction_world: Floats = np.zeros(3)
        self._is_oriented = any(o.term == "start_direction" for o in self.contract.observations)
        self._rehearse(robot)

    def step(
        self,
        state: JointState,
        imu: ImuSample,
        velocity_imu: Floats,
        command: tuple[Floats, float],
        *,
        afresh: bool,
    ) -> Floats:
        """The setpoint for `joints`. `afresh` means that it is only now taking over."""
        if afresh:
            error = state.position[self._columns] - self._actions.defaults
            self._turns = error - wrap_where(self._continuous, error)  # so that it never unwinds
            self._action, self._started = np.zeros_like(self._action), state.stamp
        senses = Senses(
            joint_position=state.position[None],
            joint_velocity=state.velocity[None],
            angular_velocity=imu.angular_velocity[None],
            gravity=gravity_in_body(imu.orientation)[None],
            linear_velocity=velocity_imu[None],
            velocity_command=command[0][None],
            height_command=np.array([[command[1]]]),
            last_action=self._action,
            time=np.array([[state.stamp - self._started]]),
            start_direction=self._start_direction(imu, afresh) if self._is_oriented else None,
        )
        output = self._graph(self._observer.observe(senses, np.array([afresh])))
        self._action = self._actions.clipped(output)
        setpoint = self._setpoint.copy()
        targets = self._actions.targets(self._action[0])
        setpoint[POSITION] = targets + self._turns
        if (wheels := self._wheels).size:
            setpoint[VELOCITY, wheels] = targets[wheels]
            setpoint[POSITION, wheels] = state.position[self._columns[wheels]]
        setpoint[POSITION, np.isinf(output[0])] = np.nan  # clipping must not hide a broken graph
        return setpoint

    def _start_direction(self, imu: ImuSample, afresh: bool) -> Floats:
        if afresh:
            yaw = twist(qmult(imu.orientation, self._base_in_imu))
            self._start_direction_world = np.array([[math.cos(yaw), math.sin(yaw), 0.0]])
        return self._start_direction_world @ quat2mat(imu.orientation)

    def _rehearse(self, robot: Robot) -> None:
        """A first step loads code and allocates, which must not happen while the robot moves."""
        still, zero = np.zeros(len(robot.joints)), np.zeros(3)
        state = JointState(0.0, robot.joints, robot.home, still, still)
        imu = ImuSample(0.0, "", np.array([1.0, 0, 0, 0]), zero, zero)
        self.step(state, imu, zero, (zero, self.contract.commands.height[1]), afresh=True)

    def _check(self, robot: Robot) -> None:
        contract, width = self.contract, self._observer.width
        if contract.rate > robot.file.rate:
            raise AtlasError(
                f"its {contract.rate:g} Hz is above the robot's {robot.file.rate:g} Hz"
            )
        if isinstance(self._graph.input_width, int) and self._graph.input_width != width:
            sized = zip(contract.observations, self._observer.term_widths, strict=True)
            terms = ", ".join(f"{term.term} {term.history * size}" for term, size in sized)
            raise AtlasError(
                f"the graph takes an observation of width {self._graph.input_width}, "
                f"but the contract's terms add up to {width} ({terms})"
            )
        if robot.file.latency > (longest := contract.plant.get("latency", (0, np.inf))[1]):
            message = "%s was trained with at most %g s of latency, and this robot has %g s"
            logger.warning(message, self.path.name, longest, robot.file.latency)
        output = self._graph.warm_up(width)
        if np.shape(output) != (1, len(self.joints)):
            raise AtlasError(
                f"the graph's output has shape {list(np.shape(output))}, "
                f"but the contract drives {len(self.joints)} joints"
            )


def _read(path: Path, provider: str) -> tuple[Contract, Graph]:
    if path.suffix.lower() in YAML_SUFFIXES:
        data = read_yaml(path)
        graph_name = data.pop("graph", None)
        contract = parse(Contract, data, path)
        if not isinstance(graph_name, str):
            raise AtlasError(f"{path}: graph: this key is required, and names the ONNX file")
        return contract, Graph(locate(graph_name, path), provider)
    graph = Graph(path, provider)
    if METADATA_KEY not in graph.metadata:
        raise AtlasError(
            f"{path}: has no contract inside; give a contract file that names it as its 'graph' "
            "(see docs/policies.md)"
        )
    try:
        return parse(Contract, json.loads(graph.metadata[METADATA_KEY]), path), graph
    except (ValueError, RecursionError):
        raise AtlasError(f"{path}: the contract inside it is not valid JSON") from None
