"""`atlas train` as a run: checkpoints, limits, several processes and the export."""

import json
import signal
import subprocess
import sys

import pytest

pytest.importorskip("rsl_rl", reason="the extra 'train' is not installed")

import torch
from recipes import swaying, write_recipe

from atlas_bringup.cli import main
from atlas_core.errors import AtlasError
from atlas_learn.rl.checkpoint import read_checkpoint
from atlas_learn.rl.export import export, load_weights
from atlas_learn.rl.ppo_config import HORIZON
from atlas_learn.rl.run_context import locked
from atlas_learn.rl.runner import PpoRunner
from atlas_learn.tasks.residual_policy import residual_mlp
from atlas_learn.tasks.velocity.task import VelocityTask
from atlas_policy.library import SHIPPED
from atlas_policy.policy import Policy

SMALL = ["--simulations", "4", "--threads", "1", "--backend", "cpu", "--trials", "0"]


@pytest.fixture
def train(tmp_path):
    def run(task, *arguments, folder="run"):
        return main(["train", str(task), *SMALL, "-o", str(tmp_path / folder), *arguments])

    return run


def weights(checkpoint):
    state = checkpoint.learner["ppo"]["actor_state_dict"]
    return next(value for key, value in state.items() if key.endswith("mlp.0.weight"))


def test_a_run_without_ros_and_pinocchio_is_killed_and_resumes(train, biped, tmp_path, capsys):
    folder, recipe = tmp_path / "run", write_recipe(tmp_path, swaying(biped))
    script = "import sys; sys.modules['rclpy'] = sys.modules['pinocchio'] = None\n"
    script += "import atlas_learn.rl.train; atlas_learn.rl.train.CHECKPOINT_EVERY = 2\n"
    script += "from atlas_bringup.cli import main; main()"
    command = [sys.executable, "-c", script, "train", recipe, *SMALL, "-o", folder]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as first:
        next(line for line in first.stderr if "M steps" in line)
        first.send_signal(signal.SIGKILL)
    before = read_checkpoint(folder)
    (folder / ".checkpoint.partial.pt").write_bytes(b"what a kill in mid-write leaves")
    assert train(recipe, "--steps", str(before.steps + 1)) == 0
    assert f"resuming at {before.steps:,} steps" in capsys.readouterr().err

    after = read_checkpoint(folder)
    assert 0 < (weights(after) - weights(before)).norm() < 0.3 * weights(before).norm()
    contract = Policy(folder / "sway.onnx", biped).contract
    assert contract.imu == "pelvis"
    assert int(contract.provenance["steps"]) == after.steps > before.steps > 0
    assert list(folder.glob("events.out.tfevents.*"))
    assert not list(folder.glob(".*"))


@pytest.mark.xdist_group("warp")
def test_a_run_goes_on_with_the_other_back_end(train, tmp_path):
    pytest.importorskip("mujoco_warp", reason="the extra 'warp' is not installed")
    for count, backend in enumerate(["cpu", "warp", "cpu"], 1):
        assert train("walk", "--backend", backend, "--steps", str(count * 4 * HORIZON)) == 0
        assert read_checkpoint(tmp_path / "run").steps == count * 4 * HORIZON


def test_a_time_limit_ends_a_run_and_paces_it(train, monkeypatch):
    clock, seen, reached = [0.0], [], []

    def iterate(_, progress):
        clock[0] += 15
        seen.append(progress)
        return {"task/diverged": 0.0}

    monkeypatch.setattr(
        "atlas_learn.rl.run_context.time", type("", (), {"monotonic": lambda: clock[0]})
    )
    monkeypatch.setattr(PpoRunner, "iterate", iterate)
    monkeypatch.setattr(VelocityTask, "update_curriculum", lambda *given: reached.append(given[2]))
    assert train("walk", "--minutes", "1") == 0
    assert seen == pytest.approx([0, 0.25, 0.5, 0.75])
    assert reached == pytest.approx([2 * i * 96 / 90e6 for i in range(4)])  # it is not rushed
    assert train("walk", "--minutes", "0.5", "--steps", "1e6") == 0
    assert seen[4:] == pytest.approx([4 * 96e-6, 5 * 96e-6])


def test_two_processes_learn_one_policy(tmp_path, monkeypatch, capsys):
    """As under torchrun, but they meet through a file, since its store listens on all addresses."""
    script = f"""
import datetime, torch
from atlas_bringup.cli import main
from atlas_learn.rl.runner import PpoRunner
torch.distributed.init_process_group(
    "gloo", "file://{tmp_path}/meeting", datetime.timedelta(minutes=3), world_size=2, rank=rank
)
def telling(self, progress, iterate=PpoRunner.iterate):
    log = iterate(self, progress)
    print(self.network.mlp[0].weight.sum().item(), self._task.plant.qpos.sum().item())
    return log
PpoRunner.iterate = telling
assert not main(["train", "walk", *{SMALL}, "-o", "run", "--steps={16 * HORIZON}"])
"""
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.setattr(PpoRunner, "iterate", PpoRunner.iterate)  # so that it is put back
    monkeypatch.chdir(tmp_path)
    (other := tmp_path / "other machine/run").mkdir(parents=True)
    (other / "checkpoint.pt").write_text("only the first process reads it")
    command = [sys.executable, "-c", "rank = 1" + script]
    with subprocess.Popen(command, cwd=other.parent, stdout=subprocess.PIPE, text=True) as follower:
        exec(script, {"rank": 0})
        first, second = capsys.readouterr().out.splitlines(), follower.stdout.readlines()
    assert follower.returncode == 0
    assert len(second) == 2 < len(first), "only the first reports"
    assert first[1].split()[0] == second[1].split()[0], "the weights differ"
    assert first[1].split()[1] != second[1].split()[1], "the simulations are the same"
    assert read_checkpoint(tmp_path / "run").steps == 16 * HORIZON


def test_a_recipe_ends_with_a_policy_a_record_an_evaluation_and_a_video(
    train, biped, tmp_path, capsys
):
    pytest.importorskip("av")
    recipe = write_recipe(tmp_path, swaying(biped, 0.4, arm=0), behavior={"successor": "walk"})
    script = "from atlas_sim.gl import choose_backend; choose_backend()\n"
    script += "import atlas_sim.video; atlas_sim.video.FRAME_RATE = 1  # drawing is slow\n"
    script += "import sys; from atlas_bringup.cli import main; sys.exit(main())"
    command = [sys.executable, "-c", script, "train", recipe, *SMALL, "--json"]
    command += ["--steps", "1", "--trials", "1"]
    result = json.loads(subprocess.check_output(command, cwd=tmp_path))
    assert result["evaluation"]["trials"] == 1
    assert all((tmp_path / result[key]).stat().st_size for key in ("policy", "behavior", "video"))
    assert "successor: walk" in (tmp_path / "runs/sway/sway.yaml").read_text()

    warm = write_recipe(tmp_path, swaying(biped), warm_start="runs/sway")
    assert train(warm, "--steps", "1") == 0
    old, new = (weights(read_checkpoint(tmp_path / name)) for name in ("runs/sway", "run"))
    assert (new - old).norm() < 0.3 * old.norm()
    assert train(warm, folder="runs/sway") == 1
    assert "of another task, robot or reference" in capsys.readouterr().err
    legs = write_recipe(tmp_path, swaying(biped), warm_start="runs/sway", learned=["legs"])
    assert train(legs, folder="legs") == 1
    assert "learned the same joints" in capsys.readouterr().err


def test_without_pinocchio_a_run_ends_unjudged(train, biped, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "pinocchio", None)
    monkeypatch.setattr("atlas_bringup.cli.train._cannot_film", lambda: None)
    assert train("walk", "--steps=1", "--trials=1") == 0
    assert "no evaluation: judging needs pinocchio" in capsys.readouterr().err
    plant = Policy(tmp_path / "run/walk.onnx", biped).contract.plant
    assert any("left_knee" in name for name in plant), "it records its motors"


@pytest.mark.parametrize("recipe", ["recipe.yaml", "bow.yaml"])
def test_the_record_overwrites_no_other_file_of_its_name(train, tmp_path, capsys, recipe):
    (tmp_path / "bow.yaml").write_text("version: 1\nkeys: [{time: 0}, {time: 1}]")
    (tmp_path / recipe).write_text("version: 1\nname: bow\nreference: bow.yaml")
    assert train(tmp_path / recipe, "--steps=1", folder="") == 1
    assert f"would overwrite {tmp_path / 'bow.yaml'}" in capsys.readouterr().err


@pytest.mark.parametrize("content", [b"PK\x03\x04 cut short", b"", b"version: 1"])
def test_a_broken_checkpoint_is_named_and_kept(train, tmp_path, capsys, content):
    (tmp_path / "checkpoint.pt").write_bytes(content)
    assert train("walk", folder="") == 1
    assert "not a readable checkpoint" in capsys.readouterr().err
    assert (tmp_path / "checkpoint.pt").read_bytes() == content


def test_a_folder_takes_one_run_at_a_time(train, tmp_path, capsys):
    with locked(tmp_path / "run"):
        (tmp_path / "run/checkpoint.pt").write_text("not read while it may yet change")
        assert train("walk") == 1
    assert "another run is training" in capsys.readouterr().err


def test_a_wider_network_starts_with_the_same_outputs_and_can_learn_with_every_unit():
    torch.manual_seed(0)
    narrow, wide, rows = residual_mlp(5, 2, [8, 4]), residual_mlp(6, 3, [12, 6]), torch.randn(9, 6)
    assert load_weights(wide, narrow.state_dict())
    assert wide(rows)[:, 1:].allclose(narrow(rows[:, 1:]), atol=1e-6)
    assert not wide(rows)[:, 0].any()
    wide(rows).sum().backward()
    assert all(layer.weight.grad.any(dim=0).all() for layer in list(wide)[::2])


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
def test_an_export_that_differs_from_torch_is_not_kept(biped, tmp_path):
    class Untraceable(torch.nn.Module):
        def forward(self, rows):
            return rows * float(rows.sum())

    contract = Policy(SHIPPED / "walk.onnx", biped).contract
    with pytest.raises(AtlasError, match="differs from torch"):
        export(Untraceable(), contract, torch.ones(3, 2), tmp_path / "p.onnx", {})
    assert not list(tmp_path.iterdir())
