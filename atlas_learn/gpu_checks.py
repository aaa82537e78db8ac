"""What `atlas doctor --gpu` runs: each CUDA path, compared with the CPU and timed.

Each check takes the device's name, so that the CPU can stand in where there is no GPU.
"""

import math
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from atlas_core.errors import AtlasError
from atlas_learn.envs.physics.backend import Backend
from atlas_learn.lbm.export import TOLERANCE, Sampler, example_inputs, export
from atlas_learn.lbm.random_model import random_model
from atlas_learn.lbm.sizes import SIZES
from atlas_learn.rl.distributed import ProcessGroup
from atlas_learn.rl.ppo_config import GPU_SIMULATIONS, HORIZON
from atlas_learn.rl.runner import PpoRunner
from atlas_learn.tasks.registry import find_task
from atlas_policy.graph import Graph, error_cause
from atlas_policy.lbm.model import LbmGraph
from atlas_policy.library import SHIPPED
from atlas_stack.doctor import Diagnosis

COMPARED, PERIODS = 16, 10  # simulations, and policy periods for which they are compared
BASE_TOLERANCE = 0.02  # m; the two engines part at some landings on terrain
ACTION_TOLERANCE = 0.02  # of a policy's output; a GPU multiplies in TF32, with three digits
REPEATS = 3  # of a timing, whose best counts


def check_training(device: str, simulations: int = GPU_SIMULATIONS) -> Diagnosis:
    """Steps robots on terrain with both back ends from one state, and times PPO on Warp."""
    if device == "cuda" and not torch.cuda.is_available():
        raise AtlasError("torch sees no GPU; check the driver with `nvidia-smi`")
    torch.manual_seed(0)  # or the verdict would depend on where the robots happen to start
    torch.backends.cuda.matmul.allow_tf32 = device == "cuda"  # as in training
    walk, warp = find_task("walk"), Backend.choose("warp", 1)
    task = walk.task(COMPARED, Backend.choose("cpu", 1), 0)
    task.level = 1.0
    task.reset(everyone := torch.ones(COMPARED, dtype=torch.bool))
    start, ends = [everyone, task.plant.qpos, task.plant.qvel, task.plant.position], []
    for backend in (Backend.choose("cpu", 1), warp):
        plant = walk.task(COMPARED, backend, 0).plant
        chosen, qpos, qvel, targets = (rows.to(backend.device) for rows in start)
        plant.reset(chosen, qpos, qvel, targets)
        for _ in range(PERIODS):
            plant.step(targets)
        ends.append(plant.base_position.cpu())

    task = walk.task(simulations, warp, 0)
    task.level, runner, logs = 1.0, PpoRunner(task, ProcessGroup()), list[dict[str, float]]()
    runner.begin()
    seconds = _best_time(lambda: logs.append(runner.iterate(0)))  # reading the log awaits the GPU
    if broken := [name for name, value in logs[-1].items() if not math.isfinite(value)]:
        raise AtlasError(f"{broken[0]} is not finite")
    speed = f"{HORIZON * simulations / seconds:,.0f} steps/s of `walk` on terrain"
    return _compared("training", speed, float((ends[1] - ends[0]).abs().max()), BASE_TOLERANCE)


def check_policy(device: str) -> Diagnosis:
    """Runs the shipped walker on random observations."""
    ours, reference = (Graph(SHIPPED / "walk.onnx", provider) for provider in (device, "cpu"))
    assert isinstance(ours.input_width, int)
    rows = np.random.default_rng(0).normal(0, 0.3, (20, ours.input_width)).astype(np.float32)
    ours.warm_up(ours.input_width)
    difference = np.abs([ours.act(row) - reference.act(row) for row in rows]).max()
    speed = f"{1e3 * _best_time(lambda: ours.act(rows[0])):.2f} ms for a step of `walk`"
    return _compared("policy", speed, difference, ACTION_TOLERANCE)


def check_lbm(device: str, size: str = "450m") -> Diagnosis:
    """Exports an LBM with random weights in float16, and compares it with torch's float32."""
    Graph(SHIPPED / "walk.onnx", device)  # so that no export is spent on a provider that is absent
    network, contract, batch = random_model(SIZES[size])
    inputs = example_inputs({name: rows.numpy() for name, rows in batch.items()})
    with torch.no_grad():
        for weights in network.parameters():  # the output layers start at zero, and hide the rest
            weights.add_(0.1 * torch.randn_like(weights) / math.sqrt(weights[0].numel()))
        tensors = (torch.from_numpy(values)[None] for values in inputs.values())
        expected = Sampler(network, torch.float32)(*tensors)[0].numpy()
    with tempfile.TemporaryDirectory() as folder:
        export(network, contract, inputs, path := Path(folder, "lbm.onnx"), torch.float16)
        graph = LbmGraph(path, device)
    errors = np.abs(graph(**inputs) - expected) / np.maximum(np.abs(expected), 1)
    speed = f"{1e3 * _best_time(lambda: graph(**inputs)):.0f} ms for a chunk of `{size}` in float16"
    return _compared("lbm", speed, float(errors.max()), TOLERANCE[torch.float16])


CHECKS: dict[str, Callable[[str], Diagnosis]] = {
    "training": check_training,
    "policy": check_policy,
    "lbm": check_lbm,
}


def diagnose(name: str) -> Diagnosis:
    """Runs one of `CHECKS` on the GPU. Whatever it raises is its finding, so the others go on."""
    try:
        return CHECKS[name]("cuda")
    except Exception as error:  # the errors of torch, Warp and onnxruntime share no base class
        return Diagnosis(name, "failed", error_cause(error) or type(error).__name__)


def _best_time(work: Callable[[], object]) -> float:
    return min(timeit.repeat(work, number=1, repeat=REPEATS))


def _compared(name: str, speed: str, difference: float, tolerance: float) -> Diagnosis:
    found = f"{speed}; it differs from the CPU by {difference:.2g}, of {tolerance:g} allowed"
    return Diagnosis(name, "ok" if difference < tolerance else "failed", found)
