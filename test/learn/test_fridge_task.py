import pytest

pytest.importorskip("rsl_rl", reason="the extra 'train' is not installed")

import numpy as np
import torch

from atlas_learn.rl.distributed import process_group
from atlas_learn.rl.export import load_weights, onnx_weights
from atlas_learn.rl.runner import PpoRunner
from atlas_policy.graph import Graph
from atlas_policy.library import SHIPPED, load_behavior


def started_from(task, name):
    features = task.observe()["actor"]
    network = task.network(features.shape[1], task.actions)
    assert load_weights(network, onnx_weights(SHIPPED / f"{name}.onnx"))
    return network, features


def test_it_starts_as_the_walker_on_the_legs_and_the_animation_above(make_task):
    task, walker = make_task("fridge"), Graph(SHIPPED / "walk.onnx")
    network, features = started_from(task, "walk")
    output = network(features).detach()
    theirs = np.vstack([walker(row[None, -walker.input_width :]) for row in features.numpy()])
    assert output[:, -12:].numpy() == pytest.approx(theirs, abs=1e-4)
    assert not output[:, :-12].any()
    assert not load_weights(
        make_task("walk").network(187, 12), onnx_weights(SHIPPED / "fridge.onnx")
    )


def test_training_goes_on_from_the_shipped_policy(biped, make_task):
    task, shipped = make_task("fridge"), load_behavior("fridge", biped).policy
    assert shipped.contract.model_copy(update={"provenance": {}, "plant": {}}) == task.contract
    graph, samples = task.exportable(started_from(task, "fridge")[0])
    theirs = np.vstack([shipped.graph(row[None]) for row in samples.numpy()])
    assert graph(samples).detach().numpy() == pytest.approx(theirs, abs=1e-3)


def test_the_critic_has_a_head_start_and_then_the_actor_learns(make_task):
    def changes():
        before = [weights.clone() for weights in runner.network.parameters()]
        runner.iterate(0.0)
        return not all(map(torch.equal, before, runner.network.parameters()))

    task = make_task("fridge")
    with process_group(torch.device("cpu")) as group:
        runner = PpoRunner(task, group)
        assert not changes()
        runner.restore(runner.state() | {"updates": task.ppo_config.critic_warmup})
        assert changes()


def test_the_way_down_is_offset_without_the_network_seeing_it(make_task):
    task = make_task("fridge")
    policy, samples = task.exportable(started_from(task, "fridge")[0])
    feed_forward, seen = policy.feed_forward, samples[:1].clone()
    seen[0, :2] = torch.tensor([6.8, -1])
    plain = feed_forward.action(policy.network(feed_forward.features(seen)), seen)
    offset = torch.tensor(task.lift.lowering[337] / 0.25, dtype=torch.float32)
    upper = task.contract.observations[2]
    first = 2 + len(upper.select)
    seen[0, first : first + len(upper.select)] += upper.scale * offset[upper.select]
    assert offset.abs().max() > 0.5
    torch.testing.assert_close(policy(seen), plain + offset, atol=1e-3, rtol=0)
