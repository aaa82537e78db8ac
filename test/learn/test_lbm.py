"""From datasets of two embodiments to a model that runs in the stack."""

import json
import os
import shutil
import socket
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("torch", reason="the extra 'train' is not installed")
pytest.importorskip("tokenizers", reason="the extra 'lbm' is not installed")

import torch
from lbm_rig import embodiment, text_encoder

from atlas_bringup.cli import main
from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.robot import Robot
from atlas_data.dataset import reviews
from atlas_data.dataset.writer import DatasetWriter
from atlas_learn.lbm import dataloader, network
from atlas_learn.lbm.dataloader import next_pauses
from atlas_learn.lbm.episodes import UsableEpisodes
from atlas_learn.lbm.muon import WEIGHT_DECAY, Muon
from atlas_learn.lbm.precision import has_bfloat16
from atlas_learn.lbm.runnable import open_datasets
from atlas_learn.lbm.sizes import SIZES, Size
from atlas_learn.lbm.train import LbmRun, train
from atlas_learn.lbm.workers import batches
from atlas_learn.rl.checkpoint import read_checkpoint
from atlas_policy.lbm.contract import Embodiment, Query, TaskVerdict
from atlas_policy.lbm.model import Lbm
from atlas_stack.lockstep import Lockstep
from atlas_stack.options import Options
from atlas_stack.stack import Stack

pytestmark = pytest.mark.xdist_group("lbm")
SMALLEST, FRAMES = Size(64, 1, 12, 16, 8, 1, 4, 5e-3), 24
COLOURS = {1: [220, 30, 30], -1: [30, 30, 220]}


def picture(side):
    return np.full((16, 16, 3), COLOURS[side], np.uint8)


def rest(body):
    return np.array([name.endswith(".qw") for name in body.state], float)


def record(folder, body, outcome="success", *, judged=False):
    """The prompt says whether the hand goes up or down, and the picture whether left or right."""
    vectors = {"observation.state": body.state, "action": body.action}
    schema = {"robot_type": body.robot_type, "vectors": vectors, "cameras": {"left": (16, 16)}}
    with DatasetWriter(folder, fps=30, **schema) as writer:
        for side, up in [(1, 1), (1, -1), (-1, 1), (-1, -1)]:
            episode = writer.begin("Raise the hand" if up > 0 else "Lower the hand")
            for frame in range(FRAMES):
                action = rest(body)[:-3]
                action[1:3] = np.array([side, up]) * 0.3 * min(frame / 8, 1)
                rows = {"observation.state": rest(body), "action": action}
                episode.add(rows, {"left": picture(side)})
            labels = {"verdicts": f"{'done' if side > 0 else 'absent'}:{FRAMES}"} if judged else {}
            episode.keep("scripted", outcome, **labels)
    return folder


@pytest.fixture(scope="module")
def run(tmp_path_factory, biped):
    root = tmp_path_factory.mktemp("lbm")
    bodies = embodiment(Robot("test_stand")), embodiment(biped, walking=True)
    data = [
        (UsableEpisodes(record(root / body.robot_type, body, judged=True)), w)
        for body, w in zip(bodies, (3, 1), strict=True)
    ]
    encoder, cpu = str(text_encoder(root / "encoder")), torch.device("cpu")
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(SIZES, "tiny", SMALLEST)
        torch.set_num_threads(1)
        yield LbmRun(root / "run", data, cpu, steps=300, batch=16, text_encoder=encoder)


@pytest.fixture(scope="module")
def model(run):
    return train(run, print)


def test_it_heeds_prompt_and_picture_and_says_when_it_is_finished(model):
    lbm = Lbm(model, "atlas_test_stand")
    state = rest(lbm.embodiment)
    for side, prompt, up in [
        (1, "raise the hand", 1),
        (-1, "LOWER  the hand.", -1),
        (1, "could you lift the hand?", 1),
    ]:
        task = lbm.prompts.match(prompt)
        chunk = lbm.chunk(Query(task, state, {"left": picture(side)}, state[None, :-3]))
        assert chunk.commands[0] == pytest.approx(state[:-3])
        assert chunk.commands[30, :3] == pytest.approx([0, 0.3 * side, 0.3 * up], abs=0.12)
        assert chunk.finished[-1]
        assert chunk.verdict is (TaskVerdict.DONE if side > 0 else TaskVerdict.ABSENT)


def test_it_knows_its_own_tasks_and_robots(model):
    lbm = Lbm(model, "atlas_biped")
    query = Query("raise the hand", rest(lbm.embodiment), {}, rest(lbm.embodiment)[None, :-3])
    assert lbm.chunk(query).commands.shape == (48, len(lbm.embodiment.action))
    with pytest.raises(AtlasError, match="The LBM can: lower the hand; raise the hand"):
        lbm.prompts.match("raise the foot")
    with pytest.raises(AtlasError, match="not on atlas_wheeled"):
        Lbm(model, "atlas_wheeled")


@pytest.fixture
def task(tmp_path):
    (path := tmp_path / "task.yaml").write_text(
        "{version: 1, scene: stool, prompts: [raise the hand], success: {stool: {on: floor}}}"
    )
    return path


def test_it_is_judged_in_the_stack_beside_a_rival(model, task, capsys):
    settings = f"policy={model}", f"against={model}", "patience=0.4", f"task={task}"
    assert main(["eval", "lbm", "--trials=1", "--json", *(f"--set={s}" for s in settings)]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["failures"] == {"1": "never touched"}
    assert result["against"]["metrics"] == result["metrics"]
    assert (result["against"]["p"], result["against"]["significant"]) == (1, False)


def test_a_rival_that_never_answers_is_an_error_and_no_defeat(model, task, capsys):
    with socket.socket() as ours:  # bound, so that it is nobody else's, but not listening
        ours.bind(("127.0.0.1", 0))
        address = f"ws://127.0.0.1:{ours.getsockname()[1]}"
        settings = f"policy={model}", f"against={address}", "patience=0.4", f"task={task}"
        assert main(["eval", "lbm", "--trials=1", *(f"--set={s}" for s in settings)]) == 1
    assert f"first prompt failed: {address}" in capsys.readouterr().err


def test_a_finished_run_does_not_claim_other_episodes(run, model):
    before = model.read_bytes()
    shutil.copytree(run.data[0][0].folder, fewer := run.folder.with_name("fewer"))
    reviews.review(fewer, 0, rejected=True)
    with pytest.raises(AtlasError, match="raise --steps"):
        train(replace(run, data=[(UsableEpisodes(fewer), 3), run.data[1]]), print)
    assert model.read_bytes() == before


def test_a_failed_episode_is_trained_on_only_once_accepted(tmp_path):
    folder = record(tmp_path / "failed", embodiment(Robot("test_stand")), "failure")
    reviews.review(folder, 2, rejected=False)
    assert [episode.index for episode in UsableEpisodes(folder).episodes] == [2]


def test_a_failed_episode_with_verdicts_teaches_those_and_not_its_actions(tmp_path):
    folder = record(tmp_path, embodiment(Robot("test_stand")), "failure", judged=True)
    reviews.review(folder, 0, rejected=False)
    reviews.review(folder, 3, rejected=True)
    mix = dataloader.DatasetMix(
        [(UsableEpisodes(folder), 1)], (16, 16), lambda x: np.r_[x < "m"], 1e9
    )
    batch = mix.batch(np.random.default_rng(0), 50)
    seen = zip(batch["text"][:, 0], batch["verdict"], batch["action_mask"].any(axis=1), strict=True)
    raising, lowering, done, absent = 0, 1, TaskVerdict.DONE, TaskVerdict.ABSENT
    assert set(seen) == {(raising, done, True), (lowering, done, False), (raising, absent, True)}


def test_the_mix_is_weighted_and_honours_reviews_with_little_memory(run, tmp_path):
    folder = record(tmp_path / "reviewed", embodiment(Robot("test_stand")))
    reviews.review(folder, 0, rejected=True)
    reviews.review(folder, 1, rejected=True)
    reviews.review(folder, 2, prompt="lift")
    mix = dataloader.DatasetMix(
        [(UsableEpisodes(folder), 3), run.data[1]], (16, 16), lambda text: np.array([len(text)]), 1
    )
    batch = mix.batch(np.random.default_rng(0), 300)
    ours = ~batch["action_mask"].all(axis=1)
    assert ours.mean() == pytest.approx(0.75, abs=0.07)
    assert set(batch["text"][ours, 0]) == {len("lift"), len("lower the hand")}
    assert (batch["images"][ours, ..., 2] > 200).all()


def test_workers_share_out_the_episodes_and_keep_the_mix(run, tmp_path):
    folder = record(tmp_path, embodiment(Robot("test_stand")))
    for index in range(4):
        reviews.review(folder, index, prompt="a" * (index + 1))
    mix = dataloader.DatasetMix(
        [(UsableEpisodes(folder), 3), run.data[1]], (16, 16), lambda x: np.array([len(x)]), 1e9
    )
    source = batches(mix, 300, [0], torch.device("cpu"), workers=2)
    for own in ({1, 3}, {2, 4}):
        lengths = next(source)["text"][:, 0].numpy()
        assert set(lengths[lengths < 5]) == own
        assert (lengths < 5).mean() == pytest.approx(0.75, abs=0.07)


def test_a_worker_reports_a_damaged_video_in_one_line(tmp_path):
    source = UsableEpisodes(record(tmp_path, embodiment(Robot("test_stand"))))
    mix = dataloader.DatasetMix([(source, 1)], (16, 16), lambda _: np.ones(1), 1e9)
    for video in tmp_path.rglob("*.mp4"):
        video.write_bytes(b"")
    with pytest.raises(AtlasError, match=r"\A[^\n]*damaged[^\n]*\Z"):
        next(batches(mix, 4, [0], torch.device("cpu"), workers=1))


def test_muon_steps_as_torchs_own_does():
    torch.manual_seed(0)
    starts = [torch.randn(shape) for shape in [(6, 20), (20, 6), (6, 20)]]
    ours, theirs = ([torch.nn.Parameter(x.clone()) for x in starts] for _ in range(2))
    peer = torch.optim.Muon(theirs, 0.1, WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw")
    optimizers = Muon(ours, {"lr": 0.1}), peer
    for _ in range(3):
        for one, other in zip(ours, theirs, strict=True):
            one.grad = other.grad = torch.randn_like(one)
        for optimizer in optimizers:
            optimizer.step()
    for start, one, other in zip(starts, ours, theirs, strict=True):
        assert (one - other).norm() < 0.05 * (other - start).norm()


def test_two_processes_resume_a_run_and_export_it_in_float16(run, model, tmp_path):
    (tmp_path / "checkpoint.pt").write_bytes((run.folder / "checkpoint.pt").read_bytes())
    script = f"""
import os, sys, torch
from atlas_bringup.cli import main
from atlas_learn.lbm.sizes import SIZES, Size
from atlas_learn.lbm.train import LbmTrainer
SIZES["tiny"], rank, train = {SMALLEST}, int(os.environ["RANK"]), LbmTrainer.train
torch.distributed.init_process_group("gloo", "file://{tmp_path}/store", rank=rank, world_size=2)
def noting(self):
    train(self)
    torch.save(self.network.emit.weight, f"{tmp_path}/{{rank}}.pt")
LbmTrainer.train = noting
sys.exit(main())
"""
    command = [
        sys.executable,
        "-c",
        script,
        "train",
        "lbm",
        "-o",
        tmp_path,
        "--steps=303",
        "--half",
    ]
    command += [
        f"--text-encoder={run.text_encoder}",
        *(f"--data={d.folder}:{w}" for d, w in run.data),
    ]
    group = os.environ | {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2", "GLOO_SOCKET_IFNAME": "lo"}
    members = [subprocess.Popen(command, env=group | {"RANK": rank}) for rank in "01"]
    assert [member.wait(200) for member in members] == [0, 0]
    first, second = (torch.load(tmp_path / f"{rank}.pt") for rank in "01")
    before = read_checkpoint(run.folder).learner["network"]["emit.weight"]
    assert torch.equal(first, second)
    assert 0 < (first - before).abs().max() < 0.01
    assert read_checkpoint(tmp_path).steps == 303
    assert Lbm(tmp_path / "lbm.onnx", "atlas_biped").contract.provenance["steps"] == "303"


def test_a_warm_start_keeps_the_embodiments_prompts_and_outputs_that_its_data_lacks(
    run, model, tmp_path
):
    folder = record(tmp_path / "new", embodiment(Robot("test_stand")))
    for episode in range(4):
        reviews.review(folder, episode, prompt="lift")
    warm_run = replace(
        run, folder=tmp_path, data=[(UsableEpisodes(folder), 1)], steps=2, warm_start=model
    )
    before, after = Lbm(model, "atlas_biped"), Lbm(train(warm_run, print), "atlas_biped")
    assert after.contract.prompts.keys() == {"lift", *before.contract.prompts}
    assert after.contract.judged.keys() == before.contract.prompts.keys()
    old = ("lower the hand", "raise the hand")
    assert after.contract.taught == (("lift", *old), old)
    with pytest.raises(AtlasError, match="none of the trained tasks"):
        after.prompts.match("lift")
    state = rest(after.embodiment)
    query = Query("raise the hand", state, {"left": picture(1)}, state[None, :-3])
    assert after.chunk(query).commands == pytest.approx(before.chunk(query).commands, abs=0.02)
    with pytest.raises(AtlasError, match="give --warm-start again"):
        train(replace(warm_run, steps=3, warm_start=None), print)

    body = embodiment(Robot("test_stand")).model_copy(update={"robot_type": "stranger"})
    with pytest.raises(AtlasError, match="new to the model, which knows atlas_test_stand"):
        train(
            replace(warm_run, data=[(UsableEpisodes(record(tmp_path / "other", body)), 1)]), print
        )


MAPPING = """version: 1
cameras: {observation.images.top: left}
state:
  observation.arm: {elbow: {name: left_elbow, unit: deg}, heat: null}
action:
  action.arm: [{name: left_elbow, unit: deg}]
  action.grip: [{joints: {left_finger_a_base: [-1, -2], left_finger_b_base: [-1, -2]}}]
"""


@pytest.fixture(scope="module")
def foreign(tmp_path_factory):
    """At 10 Hz and in degrees: an elbow bends by 3° a step, from wherever it is."""
    folder = tmp_path_factory.mktemp("foreign")
    vectors = {"observation.arm": ["heat", "elbow"], "action.arm": ["elbow"], "action.grip": ["0"]}
    schema = {"robot_type": "so100", "vectors": vectors, "cameras": {"top": (16, 16)}}
    with DatasetWriter(folder, fps=10, **schema) as writer:
        for start in (-10, -30):
            episode = writer.begin("bend the elbow")
            for angle in start - 3.0 * np.arange(30):
                rows = np.array([40, angle]), np.array([angle]), np.array([0.5])
                episode.add(dict(zip(vectors, rows, strict=True)), {"top": picture(1)})
            episode.keep("scripted", "success")
    return folder


def train_foreign(run, folder, foreign, mapping, *flags):
    (folder / "mapping.yaml").write_text(mapping)
    flags += (f"--mapping={folder}/mapping.yaml",) * bool(mapping)
    encoder = f"--text-encoder={run.text_encoder}"
    return main(["train", "lbm", f"--data={foreign}", "-o", str(folder), encoder, *flags])


def test_a_foreign_joint_space_dataset_runs_at_its_own_rate(run, foreign, tmp_path):
    flags = "--robot=test_stand", "--steps=160", "--batch=8", "--threads=1"
    assert train_foreign(run, tmp_path, foreign, MAPPING, *flags) == 0
    stack = Lockstep(Stack(Options("test_stand", lbm=str(tmp_path / "lbm.onnx"))))
    stack.bus.filters[topics.camera("left").name] = lambda x: replace(x, rgb=lambda: picture(1))
    stack.start("joint_space")
    stack.send(topics.PROMPT, "bend the elbow")
    stack.run(1.6)
    targets = stack.bus.latest[topics.JOINT_TARGETS.name]
    assert targets.names == ("left_elbow", "left_finger_a_base", "left_finger_b_base")
    assert targets.values[1:] == pytest.approx([-1.5, -1.5], abs=0.02)
    degrees_a_second = np.degrees(-0.5 - targets.values[0]) / 1.5
    assert 15 < degrees_a_second < 45  # 30 as shown, and 90 if it were played at 30 Hz
    assert train_foreign(run, tmp_path, foreign, MAPPING, *flags, "--steps=161") == 0  # it resumes


@pytest.mark.parametrize(
    ("mapping", "robot", "message"),
    [
        (MAPPING.replace(", heat: null", ""), "test_stand", "leaves out heat of 'observation.arm'"),
        (MAPPING.replace(", unit: deg}]", "}]"), "test_stand", "is its unit mapped?"),
        (MAPPING.replace("images.top", "images.tip"), "test_stand", "unknown camera"),
        (MAPPING.replace("left_elbow", "left_knee"), "biped", "walk drives left_knee"),
        (MAPPING, "", "--mapping needs --robot"),
        ("", "", "no feature 'action'; name another with --mapping"),
    ],
    ids=range(6),
)
def test_training_says_at_its_start_what_could_not_run(
    run, foreign, tmp_path, capsys, mapping, robot, message
):
    assert train_foreign(run, tmp_path, foreign, mapping, f"--robot={robot}") == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "checkpoint.pt").exists()


def test_a_dataset_that_could_not_run_only_helps_one_that_could(run, tmp_path):
    body = Embodiment(
        robot_type="toy", cameras=("left",), state=tuple("abcdef"), action=tuple("abc")
    )
    folder, said = record(tmp_path / "toy", body), []
    with pytest.raises(AtlasError, match=r"could not run: .* knows no robot 'toy'"):
        open_datasets([folder], [None], "", print)
    with pytest.raises(AtlasError, match="could not run: unknown joint 'a'"):
        open_datasets([folder], [None], "test_stand", print)
    open_datasets([folder, run.data[0][0].folder], [None, None], "", said.append)
    assert "trained on all the same" in said[0]


def test_a_checkpoint_lists_its_embodiments_as_it_always_has(run, model):
    layout = json.loads(read_checkpoint(run.folder).contract.splitlines()[2])
    assert list(layout) == ["robot_type", "cameras", "state", "action"]


def test_a_goal_is_the_end_of_the_next_long_pause():
    speeds = np.repeat([0.01, 0, 0.01, 0, 0.01], [5, 3, 5, 12, 4])
    action = np.r_[0, speeds].cumsum()[:, None]
    assert next_pauses(action, [0], 30).tolist() == [25] * 26 + [29] * 4
    assert next_pauses(action[:1], [0], 30).tolist() == [0]
    assert next_pauses(action, [], 30).tolist() == [29] * 30


def test_the_largest_size_has_450_million_weights():
    shapes = {
        "state_mean": [60],
        "state_scale": [60],
        "action_mean": [48, 62],
        "action_scale": [48, 62],
    }
    with torch.device("meta"):
        statistics = {name: torch.empty(shape) for name, shape in shapes.items()}
        largest = network.LbmNetwork(SIZES["450m"], 2, 384, statistics)
    assert sum(map(torch.numel, largest.parameters())) == pytest.approx(450e6, rel=0.03)


def test_a_gpu_that_only_emulates_bfloat16_trains_in_float32(monkeypatch):
    def supported(including_emulation=True):
        return including_emulation

    monkeypatch.setattr(torch.cuda, "is_bf16_supported", supported)
    assert not has_bfloat16.__wrapped__(torch.device("cuda"))
