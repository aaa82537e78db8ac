"""The shipped LBM's refusals and its live rate, and the largest LBM's export and speed."""

import argparse
import itertools
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from rig import cpu_seconds, live_stack, show

from atlas_core.errors import AtlasError
from atlas_core.files import read_yaml
from atlas_core.msgs import topics
from atlas_core.msgs.bus import unread
from atlas_policy.lbm.model import SHIPPED_FILE, Lbm
from atlas_policy.lbm.prompts import asks_to_stop
from atlas_sim.tasks import TASKS
from atlas_stack.options import Options

GAP = 1.5 / topics.FRAME_RATE  # s of plant time between two targets
CHUNK_LIMIT = 33.0  # ms on an H100


def prompts() -> None:
    """A rewording counts only if it is taken for the right task."""
    lists = read_yaml(Path(__file__).with_name("lbm_prompts.yaml"))
    matcher = Lbm(SHIPPED_FILE, "atlas_test_stand").prompts
    tasks = {prompt: name for name, task in TASKS.items() for prompt in task.prompts}

    def task_of(prompt: str) -> str | None:
        with suppress(AtlasError):
            return None if asks_to_stop(prompt) else tasks[matcher.match(prompt)]
        return None

    outside = [task_of(prompt) for kind in lists["outside"].values() for prompt in kind]
    reworded = [(task, task_of(each)) for task, kind in lists["reworded"].items() for each in kind]
    show("other prompts refused, of 100", outside.count(None), "", 95, at_least=True)
    show("rewordings accepted, of 100", sum(a == b for a, b in reworded), "", 90, at_least=True)
    show("rewordings taken for another task", sum(b not in (a, None) for a, b in reworded), "", 0)


def live(configuration: str) -> None:
    """The workshop's tasks in a row, with the flight log and the console on."""
    with live_stack(Options(configuration, scene="workshop", console="0")) as (runner, client):
        while client.behavior_status().values["state"] != "succeeded":
            time.sleep(0.1)
        targets = client.bus.reader(replace(topics.POSE_TARGETS["left_hand"], depth=32))
        statuses = client.bus.reader(topics.PROMPT_STATUS)
        pids = [process.pid for process in runner.children.values()]
        began, used, start = time.monotonic(), sum(map(cpu_seconds, pids)), client.odometry().stamp
        intervals, holds, finished = list[float](), 0, 0
        for task in (tasks := ("legs", "parts", "plates")):
            client.prompt(TASKS[task].prompts[0])
            stamps, states, end = [], ["starting"], time.monotonic() + 40
            while states[-1] not in ("finished", "failed") and time.monotonic() < end:
                time.sleep(0.05)
                heard = [s for s in unread(statuses) if s.name == TASKS[task].prompts[0]]
                states += [status.values["state"] for status in heard]
                sent = [target.stamp for target in unread(targets)]
                stamps += sent if "running" in states[: len(states) - len(heard)] else []
            since_the_start = itertools.dropwhile(lambda state: state != "running", states)
            holds += list(since_the_start).count("holding")
            intervals, finished = [*intervals, *np.diff(stamps)], finished + ("finished" in states)
        elapsed = time.monotonic() - began
        print(f"{configuration}, for {elapsed:.0f} s")
        speed = (client.odometry().stamp - start) / elapsed
        show("simulated time over real time", speed, "", 0.99, at_least=True)
        show("prompts finished", finished, "", len(tasks), at_least=True)
        show("targets", 1 / np.mean(intervals), "Hz", 29.5, at_least=True)
        show("longest wait for a target", 1000 * max(intervals), "ms", 1000 * GAP)
        show("holds for a chunk or an image", holds, "", 0)
        show("CPU", (sum(map(cpu_seconds, pids)) - used) / elapsed, "cores", 2)


def largest() -> None:
    """On random data. It uses a GPU, in float16, if torch and onnxruntime both see one."""
    import onnxruntime
    import torch

    from atlas_learn.lbm.export import TOLERANCE, Sampler, example_inputs, export
    from atlas_learn.lbm.muon import MuonWithAdamW
    from atlas_learn.lbm.random_model import random_model
    from atlas_learn.lbm.sizes import SIZES
    from atlas_policy.lbm.model import LbmGraph

    providers, size = onnxruntime.get_available_providers(), SIZES["450m"]
    on_gpu = torch.cuda.is_available() and "CUDAExecutionProvider" in providers
    device, precision = ("cuda", torch.float16) if on_gpu else ("cpu", torch.float32)
    network, contract, batch = random_model(size)
    network.to(device)
    print(
        f"450m, with {sum(map(torch.numel, network.parameters())) / 1e6:.0f} M weights, on {device}"
    )
    optimiser, losses = MuonWithAdamW(network), []
    for step in range(3):
        torch.manual_seed(0)  # the same noise, so that the losses compare
        loss = network({name: rows.to(device) for name, rows in batch.items()}).sum()
        losses.append(loss.item())
        if step < 2:
            loss.backward()
            optimiser.step(size.learning_rate / 2)
            network.zero_grad()
    del optimiser, loss
    show("loss after two steps", losses[-1], "", losses[0])

    inputs = example_inputs({name: rows.numpy() for name, rows in batch.items()})
    with tempfile.TemporaryDirectory() as folder:
        difference = export(network, contract, inputs, path := Path(folder, "lbm.onnx"), precision)
        show("difference from torch", difference, "", TOLERANCE[precision])
        graph = LbmGraph(path, device)
    ours = milliseconds(lambda: graph(**inputs), on_gpu)
    sampler = Sampler(network, precision).to(device)
    tensors = [torch.from_numpy(values)[None].to(device) for values in inputs.values()]
    with torch.no_grad():
        show(
            "a chunk, beside PyTorch",
            ours,
            "ms",
            milliseconds(lambda: sampler(*tensors).cpu(), on_gpu),
        )
    if on_gpu:
        show(f"a chunk on {torch.cuda.get_device_name()}", ours, "ms", CHUNK_LIMIT)


def milliseconds(work: Callable[[], object], many: bool) -> float:
    times = []
    for _ in range(50 if many else 2):
        began = time.monotonic()
        work()
        times.append(time.monotonic() - began)
    return 1000 * float(np.median(times[1:]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("prompts", "live", "450m"), help="450m needs 12 GB")
    only = parser.parse_args().only
    if only in (None, "prompts"):
        prompts()
    if only in (None, "live"):
        live("test_stand")
        live("biped")
    if only in (None, "450m"):
        largest()


if __name__ == "__main__":
    main()
