"""The interface of a physics back end, and the choice between the two that exist."""

import importlib.util
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol, Self

import mujoco
import torch
from torch import Tensor

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError, missing_extra, unknown

BACKENDS = ("auto", "cpu", "warp")


class Physics(Protocol):
    """Steps a batch of simulations. Tensors are float32, with a row for each simulation.

    Only the methods change the state, and `link_force`, which acts until it is changed or the
    simulation is placed. `sensors` and `torque` are those of the last substep's start, and mean
    nothing between `place` and the next `step`.
    """

    qpos: Tensor
    qvel: Tensor
    sensors: Tensor
    torque: Tensor
    link_force: Tensor  # N in the world, on each body; float64 on the CPU

    def step(self, controls: Tensor, kick: Tensor, force: Tensor) -> Tensor:
        """Add `kick` to qvel, then take a substep for each of `controls[:, i]` under `force`.

        Returns which simulations the engine could not carry on.
        """

    def place(self, chosen: Tensor, qpos: Tensor, qvel: Tensor) -> None:
        """Start the simulations that the mask chooses afresh, from their rows."""


@dataclass(frozen=True)
class Backend:
    """Says where training runs: the physics engine, the torch device and the CPU's threads."""

    name: str
    device: torch.device
    threads: int = 1

    @classmethod
    def choose(cls, name: str, threads: int, gpu: int = 0) -> Self:
        """`auto` is Warp where there is a GPU. Without one, `warp` runs on the CPU, slowly."""
        if name not in BACKENDS:
            raise AtlasError(unknown("back end", name, BACKENDS))
        has_gpu = torch.cuda.is_available()
        if name == "cpu" or (name == "auto" and not has_gpu):
            return cls("cpu", torch.device("cpu"), threads)
        if importlib.util.find_spec("mujoco_warp") is None:
            raise missing_extra("training on a GPU (or give --backend cpu)", "warp")
        if has_gpu and gpu >= torch.cuda.device_count():
            raise AtlasError(f"more processes than the {torch.cuda.device_count()} GPUs here")
        return cls("warp", torch.device("cuda", gpu) if has_gpu else torch.device("cpu"), threads)

    @property
    def on_gpu(self) -> bool:
        return self.device.type == "cuda"

    def physics(
        self, model: mujoco.MjModel, count: int, substeps: int, fields: Mapping[str, Floats]
    ) -> Physics:
        """Create the simulations. `fields` are the model's randomized arrays, a row for each."""
        if self.name == "warp":
            from atlas_learn.envs.physics.warp import WarpPhysics

            return WarpPhysics(model, count, substeps, fields, self.device)
        from atlas_learn.envs.physics.cpu import CpuPhysics

        return CpuPhysics(model, count, fields, self.threads)
