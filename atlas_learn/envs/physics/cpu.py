"""The CPU back end."""

from collections.abc import Mapping

import mujoco
import numpy as np
import torch
from mujoco.batch import Batch, SimulationError
from torch import Tensor

from atlas_core.arrays import Floats


class CpuPhysics:
    """Implements `Physics` with `mujoco.batch`, on MuJoCo's own threads."""

    def __init__(
        self, model: mujoco.MjModel, count: int, fields: Mapping[str, Floats], threads: int
    ) -> None:
        self.batch = batch = Batch(model, count, threads)
        for name, rows in fields.items():
            batch.expand(name)[:] = rows
        batch.set_const()
        self._qpos, self._qvel, self._force = batch.qpos, batch.qvel, batch.qfrc_applied
        self._outputs = self._qpos, self._qvel, batch.sensordata, batch.actuator_force
        self._copies = [np.zeros(rows.shape, np.float32) for rows in self._outputs]
        self.qpos, self.qvel, self.sensors, self.torque = map(torch.from_numpy, self._copies)
        self.link_force = torch.from_numpy(batch.xfrc_applied)[..., :3]
        self._copy_out()

    def step(self, controls: Tensor, kick: Tensor, force: Tensor) -> Tensor:
        self._qvel += kick.numpy()
        self._force[:] = force.numpy()
        failed = np.zeros(len(controls), bool)
        try:
            self.batch.rollout(controls.shape[1], controls.numpy(), record=())
        except SimulationError as error:
            failed[error.ids] = True
        self._copy_out()
        # MuJoCo resets a diverged simulation by itself, and only its count of warnings tells.
        return torch.from_numpy(failed | self.batch.warning[..., 1].any(axis=1))

    def place(self, chosen: Tensor, qpos: Tensor, qvel: Tensor) -> None:
        if (rows := np.flatnonzero(chosen.numpy())).size:
            self.batch.reset(rows, stage=mujoco.mjtStage.mjSTAGE_NONE.value)
            self._qpos[rows] = self._copies[0][rows] = qpos.numpy()[rows]
            self._qvel[rows] = self._copies[1][rows] = qvel.numpy()[rows]

    def _copy_out(self) -> None:
        with np.errstate(over="ignore"):  # a diverged simulation is reported by `step`
            for copy, rows in zip(self._copies, self._outputs, strict=True):
                copy[:] = rows
