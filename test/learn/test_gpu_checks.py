"""`atlas doctor --gpu`, with the CPU standing in for a GPU."""

import json

import pytest

pytest.importorskip("rsl_rl", reason="the extra 'train' is not installed")

import torch

from atlas_bringup.cli import main
from atlas_learn import gpu_checks
from atlas_policy.graph import Graph


@pytest.mark.xdist_group("warp")
def test_warp_trains_and_agrees_with_the_cpu_on_terrain():
    pytest.importorskip("mujoco_warp", reason="the extra 'warp' is not installed")
    finding = gpu_checks.check_training("cpu", simulations=4)
    assert (finding.verdict, "steps/s" in finding.found) == ("ok", True), finding


def test_an_lbm_in_float16_differs_a_little_from_float32():
    finding = gpu_checks.check_lbm("cpu", "tiny")
    assert (finding.verdict, "by 0," in finding.found) == ("ok", False), finding


@pytest.mark.parametrize("error", [0.1, float("nan")])
def test_a_policy_that_computes_otherwise_fails(error, monkeypatch):
    assert gpu_checks.check_policy("cpu").verdict == "ok"
    act, errors = Graph.act, iter([0.0, 0.0, error, *[0.0] * 100])
    monkeypatch.setattr(Graph, "act", lambda *given: act(*given) + next(errors))
    assert gpu_checks.check_policy("cpu").verdict == "failed"


@pytest.mark.skipif(torch.cuda.is_available(), reason="this computer has a GPU")
def test_without_a_gpu_each_check_fails_with_its_reason(monkeypatch, capsys):
    monkeypatch.setattr("atlas_bringup.cli.doctor.CHECKS", ())
    assert main(["doctor", "--gpu", "--json"]) == 1
    training, policy, lbm = json.loads(capsys.readouterr().out)["findings"]
    assert "torch sees no GPU" in training["found"]
    assert "onnxruntime-gpu" in policy["found"]
    assert lbm["verdict"] == "failed"
