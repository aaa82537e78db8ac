"""A graph and its contract, bound to a robot: senses in, joint setpoints out."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from transforms3d.quaternions import mat2quat

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError, naming
from atlas_core.files import decode_json, parse
from atlas_core.msgs.types import KD, KP, POSITION, SETPOINT_ROWS, VELOCITY, ImuSample, JointState
from atlas_core.robot import Robot
from atlas_core.rotations import wrap_where
from atlas_perception.ground import HeightMap
from atlas_policy.actions import Actions
from atlas_policy.blend import Blend
from atlas_policy.contract import METADATA_KEY, Contract
from atlas_policy.graph import Graph
from atlas_policy.observations import ObservationBuilder
from atlas_policy.sensing import Sensing

YAML_SUFFIXES = (".yaml", ".yml")
ORIGIN = np.zeros(3)


class Policy:
    """Runs an ONNX policy on one robot: it observes, infers, and gives joint setpoints."""

    def __init__(
        self, path: Path, robot: Robot, provider: str = "cpu", content: bytes | None = None
    ) -> None:
        """`path` is an ONNX file with a contract inside, or a contract that names its `graph`.

        `content` is such an ONNX file that has not been written yet.
        """
        if content is None and path.suffix.lower() in YAML_SUFFIXES:
            from atlas_policy.importing.assembly import assemble_file  # it loads onnx

            content = assemble_file(path, robot)
        self.path, self.graph = path, Graph(path, provider, content)
        self.metadata = self.graph.metadata
        self.contract = contract = contract_in(self.metadata, path)
        self.joints, self.period = tuple(contract.driven), 1 / contract.rate
        with naming(path):
            robot.indices(contract.defaults)
            self.obs_builder = ObservationBuilder(contract, robot, robot.joints)
            self._sensing = Sensing(contract, self.obs_builder.senses, robot, self.metadata)
            self._check(robot)
        self.needs_estimate, self.sees = self._sensing.needs_estimate, self._sensing.sees
        self.lifts = "lift_phase" in self.obs_builder.senses
        self.gait_periods = {it.period for it in contract.observations if it.term == "gait_clock"}
        self._columns = robot.indices(self.joints)
        self._continuous = robot.continuous[self._columns]
        self._actions = Actions(contract)
        self._setpoint = np.zeros((SETPOINT_ROWS, len(self.joints)))
        self._setpoint[KP] = [joint.kp for joint in contract.joints]
        self._setpoint[KD] = [joint.kd for joint in contract.joints]
        self._setpoint[:, robot.passive[self._columns]] = 0  # such an output moves nothing
        self._wheels = np.flatnonzero([joint.target == "velocity" for joint in contract.joints])
        self.rolls = bool(self._wheels.size)
        self.blend = self.stream = None
        if reference := self._sensing.reference:
            self.stream = reference.stream
            self.blend = Blend(reference.first_frame, np.isin(self.joints, robot.leg_joints))
        self._action: Floats = np.zeros(len(self.joints))
        self.observation: Floats = np.zeros(0)  # the graph's latest input
        self._turns: Floats | None = None
        self.started = 0.0  # plant time at which its clock was zero
        self._memory = self.graph.initial_memory
        self._warm_up(robot)

    def step(
        self,
        state: JointState,
        imu: ImuSample,
        velocity_imu: Floats,
        command: tuple[Floats, float],
        position_world: Floats = ORIGIN,
        lift_phase: tuple[float, int] = (0.0, 0),
        ground: HeightMap | None = None,
        *,
        reset: bool,
        started: float | None = None,
    ) -> Floats:
        """Return the setpoint for `joints`. `reset` means that it is only now taking over.

        Its clock then starts, unless it is to keep one that `started` at a given plant time.
        The IMU's velocity and the base's position are estimates, read only if it `needs_estimate`.
        The `ground` is read only if it `sees`.
        """
        if reset:
            self._take_over(state)
            self.started = state.stamp
        if started is not None:
            self.started = started
        time = state.stamp - self.started
        senses = self._sensing(
            state, imu, velocity_imu, command, position_world, ground, self._action, time, reset
        )
        if self.lifts:
            senses.lift_phase = np.array(lift_phase)
        self.observation = self.obs_builder.observe(senses, reset)
        if self._memory is None:
            action = self.graph.act(self.observation)
        else:
            output, self._memory = self.graph.run_recurrent(self.observation[None], self._memory)
            action = output[0].astype(float)
        is_tame = max(map(abs, action.tolist())) <= self.contract.action_clip
        self._action = action if is_tame else self._actions.clipped(action)
        setpoint, targets = self._setpoint.copy(), self._actions.targets(self._action)
        setpoint[POSITION] = targets if self._turns is None else targets + self._turns
        if self.blend:
            setpoint[POSITION] = self.blend.targets(state.stamp, setpoint[POSITION])
        if (wheels := self._wheels).size:
            setpoint[VELOCITY, wheels] = targets[wheels]
            setpoint[POSITION, wheels] = state.position[self._columns[wheels]]
        if not is_tame:
            setpoint[POSITION, np.isinf(action)] = np.nan  # clipping must not hide a broken graph
        return setpoint

    def _take_over(self, state: JointState) -> None:
        self._action, self._memory = np.zeros_like(self._action), self.graph.initial_memory
        if self.blend:
            self.blend.start(state.stamp, state.position[self._columns])
        if self._continuous.any():
            error = state.position[self._columns] - self._actions.defaults
            self._turns = error - wrap_where(self._continuous, error)  # so that it never unwinds

    def _warm_up(self, robot: Robot) -> None:
        """Take a first step now, since that loads code and allocates memory."""
        still, zero = np.zeros(len(robot.joints)), np.zeros(3)
        state = JointState(0.0, robot.joints, robot.home, still, still)
        imu = ImuSample(0.0, "", mat2quat(robot.imu_rotation), zero, zero)
        self.step(state, imu, zero, (zero, self.contract.commands.height[1]), reset=True)

    def _check(self, robot: Robot) -> None:
        contract, width = self.contract, self.obs_builder.width
        if contract.rate > robot.file.rate:
            raise AtlasError(
                f"its {contract.rate:g} Hz is above the robot's {robot.file.rate:g} Hz"
            )
        if isinstance(self.graph.input_width, int) and self.graph.input_width != width:
            sized = zip(contract.observations, self.obs_builder.term_widths, strict=True)
            terms = ", ".join(f"{term.term} {term.history * size}" for term, size in sized)
            raise AtlasError(
                f"the graph takes an observation of width {self.graph.input_width}, "
                f"but the contract's terms add up to {width} ({terms})"
            )
        output = self.graph.warm_up(width)
        if np.shape(output) != (1, len(self.joints)):
            raise AtlasError(
                f"the graph's output has shape {list(np.shape(output))}, "
                f"but the contract drives {len(self.joints)} joints"
            )


def contract_in(metadata: Mapping[str, str], path: Path) -> Contract:
    """Read the contract from the metadata of the ONNX file at `path`."""
    if METADATA_KEY not in metadata:
        raise AtlasError(f"{path}: has no contract inside; `atlas import` gives it one")
    damaged = f"{path}: the contract inside it is not valid JSON"
    return parse(Contract, decode_json(metadata[METADATA_KEY], damaged), path)
