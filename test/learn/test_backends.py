"""Every task does the same on every back end, and survives a simulation that blows up."""

from types import SimpleNamespace
from unittest import mock

import pytest

pytest.importorskip("rsl_rl", reason="the extra 'train' is not installed")

import torch
from recipes import BOX
from tensordict import TensorDict

from atlas_core.errors import AtlasError
from atlas_learn.envs.physics.backend import Backend
from atlas_learn.rl.distributed import ProcessGroup
from atlas_learn.rl.ppo_config import HORIZON
from atlas_learn.rl.runner import PpoRunner
from atlas_learn.tasks.registry import CARRYING_RECIPES

TASKS = [("walk", {}), ("track", {"object": BOX})]
each_task = pytest.mark.parametrize(("name", "keys"), TASKS, ids=["walk", "track"])


def on_the_cpu(name):
    if name == "warp":
        pytest.importorskip("mujoco_warp", reason="the extra 'warp' is not installed")
    return Backend(name, torch.device("cpu"))


@pytest.mark.xdist_group("warp")  # so that its kernels are compiled once
@each_task
def test_warp_agrees_with_the_cpu(make_task, name, keys):
    def history(backend):
        task, rows = make_task(name, backend=on_the_cpu(backend), **keys), []
        task.level = 0.5 + 0.5 * (name == "walk")  # terrain, or both pushes and assistance
        task.reset(torch.ones(4, dtype=torch.bool))
        if name == "walk":
            assert (task.plant.base_position[:, 0] > 0).any(), "one must start on the terrain"
            task.tables.events["punch"].apply(torch.ones(4, dtype=torch.bool))
        for count in range(20):
            if count == 8:
                task.reset(torch.tensor([False, True, False, False]))
            seen = task.observe()
            step = task.step(0.2 * torch.randn(4, task.actions))
            rows.append([task.plant.qpos.clone(), step.reward, seen["actor"], seen["critic"]])
            assert not step.log["task/diverged"].any()
        return [torch.stack(column) for column in zip(*rows, strict=True)]

    cpu, warp = history("cpu"), history("warp")
    # On the terrain's boxes the two part at some landings, by up to 0.08 rad in a joint.
    is_level = cpu[0][..., 0] < 0 if name == "walk" else torch.ones(20, 4, dtype=torch.bool)
    assert is_level.sum() >= 8
    assert (warp[0] - cpu[0])[..., :3].abs().max() < 0.02  # m, of the base
    for ours, theirs, tolerance in zip(cpu, warp, (1e-3, 5e-4, 1e-2, 1e-2), strict=True):
        assert ours.std() > 5 * tolerance
        errors = (theirs - ours).abs().reshape(20, 4, -1).amax(dim=2)
        assert errors[is_level].max() < tolerance
        assert errors[:2].max() < tolerance


@pytest.mark.parametrize("name", CARRYING_RECIPES)
def test_warp_takes_the_model_of_each_load(make_task, name):
    warp = pytest.importorskip("mujoco_warp", reason="the extra 'warp' is not installed")
    with (  # which comes after the model's checks, and before any kernel is compiled
        mock.patch.object(warp, "make_data", side_effect=InterruptedError),
        pytest.raises(InterruptedError),
    ):
        make_task(name, backend=on_the_cpu("warp"))


@each_task
def test_a_step_keeps_to_its_device_and_never_waits_for_it(make_task, name, keys):
    """Torch's `meta` device holds no numbers: it refuses a CPU tensor, and any look at a value."""

    class Hollow(Backend):
        def physics(self, model, count, substeps, fields):
            sizes = {"qpos": model.nq, "qvel": model.nv, "sensors": model.nsensordata}
            sizes["torque"] = model.nactuator
            return SimpleNamespace(
                **{key: torch.zeros(count, size, device="meta") for key, size in sizes.items()},
                link_force=torch.zeros(count, model.nbody, 3, device="meta"),
                step=lambda *_: torch.zeros(count, dtype=torch.bool, device="meta"),
                place=lambda *_: None,
            )

    task = make_task(name, backend=Hollow("warp", torch.device("meta")), **keys)
    seen = task.observe()
    network = task.network(seen["actor"].shape[1], task.actions).to("meta")
    step = task.step(network(seen["actor"]))
    tensors = [*task.observe().values(), step.reward, step.ended, *step.log.values()]
    assert {tensor.device.type for tensor in tensors} == {"meta"}


@pytest.mark.xdist_group("warp")
@pytest.mark.parametrize("backend", ["cpu", "warp"])
@each_task
def test_a_diverged_simulation_is_reset_and_counted_and_never_reaches_the_runner(
    make_task, name, keys, backend, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)  # MuJoCo writes its warnings to a file
    task = make_task(name, backend=on_the_cpu(backend), **keys)
    runner = PpoRunner(task, ProcessGroup())
    task.plant.kick[:3, 0] = torch.tensor([torch.nan, torch.inf, 1e7])
    log, storage = runner.collect(), runner._ppo.storage
    assert log["task/diverged"] * HORIZON * 4 == pytest.approx(3)
    assert torch.tensor(list(log.values())).isfinite().all(), "the run would be stopped"
    assert storage.dones[0, :, 0].tolist() == [1, 1, 1, 0]
    kept = [*storage.observations.values(), storage.rewards, storage.returns, storage.advantages]
    assert all(tensor.abs().max() < 100 for tensor in kept)
    assert (task.plant.base_position[:, 2] > 0.5).all()


def test_the_back_end_follows_the_machine(monkeypatch):
    assert Backend.choose("cpu", 2) == Backend("cpu", torch.device("cpu"), 2)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert Backend.choose("auto", 1).name == "cpu"
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr("importlib.util.find_spec", lambda _: True)
    assert Backend.choose("auto", 1, gpu=1) == Backend("warp", torch.device("cuda", 1))
    with pytest.raises(AtlasError, match="more processes than the 2 GPUs"):
        Backend.choose("auto", 1, gpu=2)
    monkeypatch.setattr("importlib.util.find_spec", lambda _: None)
    with pytest.raises(AtlasError, match="pip install 'mujoco-warp"):
        Backend.choose("auto", 1)


@pytest.mark.xdist_group("warp")
def test_a_gpu_that_warp_cannot_use_is_named(monkeypatch):
    monkeypatch.setattr(pytest.importorskip("warp"), "is_cuda_available", lambda: False)
    with pytest.raises(AtlasError, match="the driver is too old"):
        Backend("warp", torch.device("cuda", 0)).physics(None, 4, 4, {})


def test_a_rollout_is_stored_as_ppo_itself_would_store_it(make_task):
    def stored(collect):
        torch.manual_seed(0)
        runner = PpoRunner(task := make_task("walk"), ProcessGroup())
        task._steps[0] = 990  # its episode is cut short
        with torch.inference_mode():
            collect(runner, runner._ppo, task)
        storage = runner._ppo.storage
        names = "actions", "actions_log_prob", "values", "rewards", "dones", "advantages"
        return [*(getattr(storage, name) for name in names), *storage.distribution_params]

    def step_by_step(runner, ppo, task):
        seen = runner._observation
        for _ in range(HORIZON):
            step = task.step(ppo.act(TensorDict(seen, batch_size=[4])))
            seen = task.observe()
            ppo.process_env_step(seen, step.reward, step.ended, {"time_outs": step.truncated})
        ppo.compute_returns(seen)

    ours = stored(lambda runner, *_: runner.collect())
    torch.testing.assert_close(ours, stored(step_by_step), atol=1e-4, rtol=1e-4)
