"""The GPU back end."""

import copy
from collections.abc import Callable, Mapping

import mujoco
import mujoco_warp as mjw
import torch
import warp as wp
from torch import Tensor

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError

CONTACTS_PER_GEOM = 2.0  # on average over the simulations, which share one pool
ROWS_PER_GEOM = 16  # of constraints in any one simulation, beside those of the joints' end stops
# `set_const` gives each simulation its own value of these only where they have a row for each.
DERIVED = ("body_subtreemass", "body_invweight0", "dof_invweight0", "actuator_acc0")
# The CPU's solver stops at its iteration limits too. Any other overflow loses physics.
FATAL = int(mjw.OverflowType.ALL & ~(mjw.OverflowType.ITERATIONS | mjw.OverflowType.LS_ITERATIONS))


class WarpPhysics:
    """Implements `Physics` with MuJoCo Warp. A policy period is one captured CUDA graph."""

    def __init__(
        self,
        model: mujoco.MjModel,
        count: int,
        substeps: int,
        fields: Mapping[str, Floats],
        device: torch.device,
    ) -> None:
        wp.config.log_level = wp.LOG_WARNING
        if device.type == "cpu":  # only ever a check of a few steps, which compiling would dwarf
            wp.config.optimization_level, wp.config.cpu_compiler_flags = 0, ""
        wp.init()
        if device.type == "cuda" and not wp.is_cuda_available():
            raise AtlasError(
                "torch sees a GPU and Warp does not: the driver is too old for this build of "
                "warp-lang. Update it, install a build for your CUDA, or give --backend cpu"
            )
        model = copy.copy(model)  # Warp refuses this flag, which only saves the CPU time
        model.opt.disableflags &= ~int(mujoco.mjtDisableBit.mjDSBL_MIDPHASE)
        # On torch's stream, so that the graphs and torch's kernels run in the order of the code.
        self._stream = wp.stream_from_torch(device) if device.type == "cuda" else None
        with wp.ScopedDevice(wp.device_from_torch(device)):
            self.model = m = mjw.put_model(model, dict.fromkeys([*fields, *DERIVED], count))
            m.opt.warn_overflow = 0
            if device.type == "cuda":  # before CUDA 12.4 a graph cannot leave the solver's loop
                m.opt.graph_conditional = wp.is_conditional_graph_supported()
            geoms = model.ngeom - int(model.body_geomnum[0]) + 1  # the ground counts as one
            self.data = d = mjw.make_data(
                model,
                count,
                nconmax=round(CONTACTS_PER_GEOM * geoms) + 4,
                njmax=ROWS_PER_GEOM * geoms + model.nv,
            )
            for name, rows in fields.items():
                getattr(m, name).assign(rows)
            mjw.set_const(m, d)
            controls = wp.zeros((substeps, count, model.nu))
            chosen = wp.zeros(count, dtype=wp.bool)

            def period() -> None:
                for substep in range(substeps):
                    wp.copy(d.ctrl, controls[substep])
                    mjw.step(m, d)

            self._period = _captured(period)
            self._reset = _captured(lambda: mjw.reset_data(m, d, chosen))
            mjw.reset_data(m, d)
            wp.synchronize_device()
        self._controls, self._chosen = wp.to_torch(controls), wp.to_torch(chosen)
        self._force, self._overflow = wp.to_torch(d.qfrc_applied), wp.to_torch(d.overflow)
        self.qpos, self.qvel = wp.to_torch(d.qpos), wp.to_torch(d.qvel)
        self.sensors, self.torque = wp.to_torch(d.sensordata), wp.to_torch(d.actuator_force)
        self.link_force = wp.to_torch(d.xfrc_applied)[..., :3]

    def step(self, controls: Tensor, kick: Tensor, force: Tensor) -> Tensor:
        self.qvel += kick
        self._force.copy_(force)
        self._controls.copy_(controls.transpose(0, 1))
        self.advance()
        return self._overflow & FATAL != 0

    def advance(self) -> None:
        """Simulate one period, under the controls and forces that were last given."""
        wp.capture_launch(self._period, self._stream)

    def place(self, chosen: Tensor, qpos: Tensor, qvel: Tensor) -> None:
        self._chosen.copy_(chosen)
        wp.capture_launch(self._reset, self._stream)
        self.qpos.copy_(torch.where(chosen[:, None], qpos, self.qpos))
        self.qvel.copy_(torch.where(chosen[:, None], qvel, self.qvel))


def _captured(work: Callable[[], None]) -> wp.Graph:
    work()  # compiles its kernels, which older drivers cannot do during a capture
    with wp.ScopedCapture() as capture:
        work()
    return capture.graph
