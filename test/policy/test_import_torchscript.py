"""TorchScript exports, with the deployment files of unitree_rl_gym and rl_sar."""

import json
import math
import zipfile

import numpy as np
import pytest
from exports import (
    DEFAULTS,
    JOINTS,
    KD,
    KP,
    RandomSenses,
    assert_close,
    graph_with,
    imported,
    weights,
)

from atlas_bringup.cli import main
from atlas_core.errors import AtlasError
from atlas_core.msgs.types import POSITION
from atlas_core.robot import Robot
from atlas_policy.policy import Policy

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

GYM = f"""control_dt: 0.02
leg_joint2motor_idx: [3, 2, 1, 0]
kps: {KP}
kds: {KD}
default_angles: {DEFAULTS}
ang_vel_scale: 0.25
dof_pos_scale: 1.0
dof_vel_scale: 0.05
action_scale: 0.25
cmd_scale: [2.0, 2.0, 0.25]
num_obs: 23
max_cmd: [0.8, 0.5, 1.5]
"""
SAR = f"""biped/gait:
  model_name: policy.onnx
  observations: [commands, dof_pos, actions]
  observations_history: [0, 1]
  observations_history_priority: time
  clip_obs: 100
  clip_actions_lower: [-0.01, -9, -9, -9]
  clip_actions_upper: [0.02, 9, 9, 9]
  rl_kp: {KP}
  rl_kd: {KD}
  action_scale: [0.5, 0.5, 0.5, 0.5]
  ang_vel_scale: 1
  dof_pos_scale: 2
  dof_vel_scale: 1
  commands_scale: [2, 2, 0.25]
  default_dof_pos: {DEFAULTS}
  joint_mapping: [3, 2, 1, 0]
"""


class Recurrent(torch.nn.Module):
    """Keeps one state in a buffer that it writes to, and one in an attribute that it replaces."""

    def __init__(self, noise=0.0):
        super().__init__()
        torch.manual_seed(0)
        self.lstm, self.head, self.noise = torch.nn.LSTM(23, 8), torch.nn.Linear(8, 4), noise
        self.register_buffer("hidden", torch.zeros(1, 1, 8))
        self.cell, self.steps = torch.ones(1, 1, 8), 0

    def forward(self, x):
        output, (hidden, cell) = self.lstm(x.unsqueeze(0), (self.hidden, self.cell))
        self.hidden[:] = hidden
        self.cell = cell
        self.steps += 1
        return self.head(output.squeeze(0)) + self.noise * self.steps


@pytest.fixture
def export(tmp_path, capsys):
    """A folder with an export, and a function that imports it and returns any error."""
    torch.jit.script(Recurrent()).save(tmp_path / "motion.pt")
    (tmp_path / "gait.yaml").write_text(GYM)
    robot = tmp_path / "robot.yaml"
    robot.write_text(
        f"extends: biped\ndrivers: {{unitree: {{motors: {json.dumps(JOINTS[::-1])}}}}}"
    )

    def run(*options):
        command = ["import", tmp_path, "--robot", robot, "-o", tmp_path / "out.onnx", *options]
        status, error = main(list(map(str, command))), capsys.readouterr().err
        assert (tmp_path / "out.onnx").exists() == (status == 0)
        return error

    return run


def test_a_recurrent_export_gives_torchs_targets_step_after_step(export, tmp_path):
    assert export("--trust") == ""
    robot, theirs, action = Robot(tmp_path / "robot.yaml"), Recurrent(), np.zeros(4)
    policy = Policy(tmp_path / "out.onnx", robot)
    assert policy.contract.commands.turn == (-1.5, 1.5)
    for step in range(5):
        senses, phase = RandomSenses(robot, step), math.tau * 0.02 * step / 0.8
        body = 0.25 * senses.gyro, senses.gravity, senses.command * [2, 2, 0.25]
        joints = senses.q - DEFAULTS, 0.05 * senses.dq, action
        observation = np.hstack([*body, *joints, np.sin(phase), np.cos(phase)])
        with torch.no_grad():
            action = theirs(torch.tensor(observation[None], dtype=torch.float32))[0].numpy()
        assert_close(senses.given_to(policy)[POSITION], DEFAULTS + 0.25 * action)


def test_nothing_is_loaded_without_the_users_word(export, monkeypatch):
    monkeypatch.setattr(torch.jit, "load", lambda *_, **__: pytest.fail("it was loaded"))
    assert "give --trust" in export()


def test_a_conversion_that_differs_from_torch_is_refused(export, tmp_path):
    torch.jit.script(Recurrent(noise=0.01)).save(tmp_path / "motion.pt")
    assert "differs from torch" in export("--trust")


def test_a_damaged_or_wrong_file_is_refused_with_its_cause(export, tmp_path, monkeypatch):
    path = tmp_path / "motion.pt"
    (tmp_path / "gait.yaml").write_text(GYM.replace("num_obs: 23", "num_obs: 21"))
    assert "does not run on the 21 values" in export("--trust")
    (tmp_path / "gait.yaml").write_text(GYM[:100])
    assert "gait.yaml" in export("--trust")
    (tmp_path / "gait.yaml").write_text(GYM + "#" * 2**18)
    assert "larger than the limit" in export("--trust")
    path.write_bytes(path.read_bytes()[:3000])
    assert "not a whole TorchScript file" in export("--trust")
    torch.save(Recurrent().state_dict(), path)
    assert "training checkpoint" in export("--trust")
    monkeypatch.setattr("atlas_policy.importing.torchscript.MAX_BYTES", 2**20)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("policy/constants.pkl", bytes(2**21))
    assert "unpacks to over 1 MiB" in export("--trust")


def test_rl_sar_has_its_names_above_and_its_history_newest_first(biped, tmp_path):
    graph_with(tmp_path / "gait/policy.onnx", 22)
    (tmp_path / "gait/config.yaml").write_text(SAR)
    with pytest.raises(AtlasError, match="motor slots"):
        imported(tmp_path / "gait", biped)
    base = {"dt": 0.005, "decimation": 2, "joint_names": JOINTS[::-1]}
    (tmp_path / "base.yaml").write_text(json.dumps({"biped": base}))
    policy = imported(tmp_path / "gait", biped).policy
    assert (policy.contract.rate, list(policy.joints)) == (100, JOINTS)
    frame, action = np.zeros(11), np.zeros(4)
    for step in range(3):
        senses, before = RandomSenses(biped, step), frame
        frame = np.hstack([senses.command * [2, 2, 0.25], 2 * (senses.q - DEFAULTS), action])
        action = np.clip(np.r_[frame, before] @ weights(22), [-0.01, -9, -9, -9], [0.02, 9, 9, 9])
        assert_close(senses.given_to(policy)[POSITION], DEFAULTS + 0.5 * action)
