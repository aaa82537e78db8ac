"""Cameras, scripted demonstrations and their judge."""

import itertools
import json

import mujoco
import numpy as np
import pytest

from atlas_bringup.cli import main
from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.msgs.task_command import CommandSender, Proprioception, command_columns
from atlas_core.msgs.types import JointValues
from atlas_core.robot import Robot
from atlas_eval.statistics import sign_test, wilson_interval
from atlas_sim.cameras import CameraRenderer, camera_renderer
from atlas_sim.gl import working_backend
from atlas_sim.ground_truth import GroundTruth
from atlas_sim.plant import Plant
from atlas_sim.tasks import TASKS
from atlas_sim.tasks.demonstrator import Demonstrator
from atlas_sim.tasks.judge import TaskJudge
from atlas_sim.tasks.script import load_script
from atlas_stack.lbm import behavior_for
from atlas_stack.lockstep import Lockstep
from atlas_stack.options import Options
from atlas_stack.stack import Stack
from atlas_stack.task_stack import stack_for_task
from atlas_stack.world import tasks_in_play


@pytest.fixture
def gl():
    if working_backend() is None:
        pytest.skip("neither EGL nor OSMesa")


@pytest.fixture(scope="module")
def stack():
    return Stack(Options("test_stand", scene="workshop", lbm="none"))


@pytest.mark.usefixtures("gl")
def test_a_camera_shows_a_thing_where_its_camera_info_says(stack):
    run = Lockstep(stack)
    run.bus.publisher(topics.JOINT_TARGETS)(JointValues(0, ("neck_pitch",), np.array([0.6])))
    run.run(0.8)
    for name in ("left", "right"):
        image, info = (run.bus.latest[t(name).name] for t in (topics.camera, topics.camera_info))
        red, green, blue = image.rgb().transpose(2, 0, 1).astype(int)
        orange = np.argwhere((red > 1.8 * green) & (green > 3 * blue) & (green > 30))
        frame = run.plant.data.body(info.frame)
        x, y, z = (run.plant.data.body("part").xpos - frame.xpos) @ frame.xmat.reshape(3, 3)
        expected = info.focal_length * np.array([y, x]) / z + (info.width - 1) / 2
        assert orange.mean(axis=0) == pytest.approx(expected, abs=2)


@pytest.mark.usefixtures("gl")
def test_leaving_out_what_a_camera_cannot_see_changes_no_pixel(stack, monkeypatch):
    plant = Plant(stack.robot, "workshop")
    for yaw in (0.0, 0.9, -2.0):
        plant.data.joint("neck_yaw").qpos, plant.data.joint("neck_pitch").qpos = yaw, 0.7
        view = plant.model, "left", (60, 100), plant.data.qpos
        culled = camera_renderer().render(*view)
        with monkeypatch.context() as patch:
            patch.setattr(CameraRenderer, "_in_view", lambda *_: True)
            assert np.array_equal(culled, camera_renderer().render(*view))


def demonstrated(robot, name, disturbance=None, frames=None):
    """The judge, a judge of every other task, and the truth at each frame."""
    stack, task, walks = (
        stack_for_task(name, Options(robot=robot)),
        TASKS[name],
        robot == "biped" and TASKS[name].walks,
    )
    run = Lockstep(stack, 1, mapping=walks)  # the map must let a walker come up to the furniture
    columns = command_columns(stack.robot, walking=walks)
    senses, send = Proprioception(stack.robot, columns, run.bus), CommandSender(columns, run.bus)
    truth, seen = run.truth, []
    in_play = tasks_in_play(stack.options)
    judges = {each.name: TaskJudge(each, truth, in_play) for each in in_play}
    run.start(behavior_for(stack, walks))
    run.run(0.3)
    if disturbance:
        run.disturb(task.disturbances[disturbance], task.thing)
    script = load_script(task)(Demonstrator(columns, senses, truth, np.random.default_rng(1)))
    for command in itertools.islice(itertools.chain(script, [None] * 30), frames):
        if command is not None:
            send(run.time, command)
        run.run(1 / 30)
        judges[name].watch()
        seen.append((truth.rise(task.thing) > 0.02, run.plant.data.qpos.copy()))
    return judges, *map(np.array, zip(*seen, strict=True)), run.plant.model


@pytest.mark.parametrize("task", ["stool", "tyre"])
def test_a_script_passes_every_milestone(task):
    judges, *_ = demonstrated("test_stand", task)
    assert judges[task].failure() is None
    assert all(judges[task].reached.values())


@pytest.mark.parametrize("task", ["tablecloth", "rope"])
def test_a_script_pinches_a_deformable_off_the_table(task):
    judges, lifted, *_ = demonstrated("test_stand", task, frames=150)
    assert judges[task].reached["lifted"]
    assert lifted[-1]
    assert judges[task].failure()


def test_a_script_picks_up_what_is_knocked_from_its_hand():
    judges, lifted, *_ = demonstrated("test_stand", "parts", "knock")
    assert judges["parts"].failure() is None
    assert judges["parts"].obeyed()
    assert np.count_nonzero(np.diff(lifted.astype(int)) > 0) >= 2
    assert judges["legs"].failure() == "it delivered the part, which was not asked for"


def test_a_script_opens_a_lid_that_has_fallen_shut():
    judges, _, qpos, model = demonstrated("test_stand", "parts", "lid")
    assert judges["parts"].failure() is None
    assert abs(qpos[:, model.joint("lid").qposadr].min()) < 0.05


def test_the_biped_walks_and_crouches_for_its_task():
    judges, _, qpos, _ = demonstrated("biped", "plates")
    assert judges["plates"].failure() is None
    assert qpos[-1, 0] > 0.35
    assert qpos[:, 2].min() < 0.78


def test_the_biped_steps_wide_and_crouches_to_take_a_part_from_the_floor():
    judges, _, qpos, model = demonstrated("biped", "floor_pick")
    assert judges["floor_pick"].failure() is None
    assert qpos[-1, model.joint("part").qposadr + 2] > 1.24  # the hand has left it standing
    assert qpos[:, 2].min() < 0.65


@pytest.mark.parametrize(
    ("task", "robot", "cause"),
    [
        ("stool", "biped", "a task for a test_stand, and this robot is a biped"),
        ("legs+tyre", "", "in one scene"),
        ("legs+legs", "", "must differ"),
        ("legs+", "", "unknown task"),
        ("legs", "wheeled", "a test_stand or biped"),
    ],
)
def test_a_task_that_cannot_be_done_is_refused(task, robot, cause):
    with pytest.raises(AtlasError, match=cause):
        stack_for_task(task, Options(robot=robot))


def site(run, name):
    return run.truth.frame_pose(name).position


def put(run, thing, place):
    run.plant.data.joint(thing).qpos[:3] = place


def verdict(run, judge):
    for _ in range(40):
        run.run(0.02)
        judge.watch()
    return judge.failure()


def test_a_plate_that_is_slipped_into_the_shut_bin_does_not_count(stack):
    run = Lockstep(stack)
    judge = TaskJudge(TASKS["plates"], run.truth, tasks_in_play(stack.options))
    put(run, "plate", site(run, "low_bin_inside"))
    assert verdict(run, judge) == "never pulled"
    assert judge.reached["placed"]


def test_a_task_must_not_undo_an_earlier_one(stack):
    run = Lockstep(stack)
    put(run, "leg", site(run, "shelf_top"))
    run.run(0.4)
    judge = TaskJudge(TASKS["parts"], run.truth, tasks_in_play(stack.options))
    put(run, "part", site(run, "truck_inside"))
    assert verdict(run, judge) is None
    put(run, "leg", (1.0, -1.0, 0.1))
    assert verdict(run, judge) == "it disturbed the leg, which was not asked for"


def test_a_thing_that_only_falls_through_its_place_is_not_delivered(stack):
    run = Lockstep(stack)
    judge = TaskJudge(TASKS["parts"], run.truth, tasks_in_play(stack.options))
    run.plant.data.joint("part").qpos[:3] = *site(run, "truck_inside")[:2], 1.0
    verdicts = []
    for _ in range(50):
        run.run(0.02)
        judge.watch()
        verdicts.append(judge.failure())
    assert (verdicts[20], verdicts[-1]) == ("never touched", None)


@pytest.mark.usefixtures("gl")
def test_collect_records_the_command_and_what_came_of_it(tmp_path, capsys):
    pytest.importorskip("pyarrow")
    from atlas_data.dataset.check import check
    from atlas_data.dataset.reader import Dataset

    folder = tmp_path / "demonstrations"
    arguments = "collect", "legs+parts", "-o", folder, "--episodes=1", "--cameras=right", "--json"
    assert main(list(map(str, arguments))) == 0
    assert json.loads(capsys.readouterr().out)["failures"] == {}
    (episode,) = (dataset := Dataset(folder)).episodes
    assert (episode.source, episode.outcome) == ("scripted", "success")
    assert episode.prompt in TASKS["legs"].prompts
    assert list(dataset.cameras) == ["right"]
    assert check(dataset) == []
    rows, hand = dataset.columns(0), dataset.vectors["action"].index("right_hand.x")
    action, state = rows["action"][:, hand], rows["observation.state"][:, hand]
    errors = [np.abs(action[:-9] - state[lag:][: len(state) - 9]).mean() for lag in range(9)]
    assert 2 <= np.argmin(errors) <= 5  # the command leads


def test_collect_goes_on_with_the_next_task_in_a_dataset_that_has_episodes(tmp_path, monkeypatch):
    pytest.importorskip("pyarrow")
    done = []

    def recorder(task):
        return lambda _: ((done.append(task), "", 0) for _ in range(1))

    monkeypatch.setattr("atlas_learn.lbm.collect.recorders", lambda t, *_: list(map(recorder, t)))
    monkeypatch.setattr("atlas_learn.lbm.collect.demonstrations_in", lambda _: 4)
    assert main(["collect", "legs", "parts", "plates", "-o", str(tmp_path), "--episodes=3"]) == 0
    assert done == ["parts", "plates", "legs"]


def test_a_body_on_the_floor_has_fallen():
    plant = Plant(Robot("biped"), "workshop")
    truth = GroundTruth(plant)
    assert not truth.has_fallen()
    plant.data.qpos[2] = 0.05
    mujoco.mj_forward(plant.model, plant.data)
    assert truth.has_fallen()


def test_intervals_and_significance_are_the_textbooks():
    assert wilson_interval(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert wilson_interval(0, 20) == pytest.approx((0, 0.1611), abs=1e-4)
    assert sign_test(1, 9) == sign_test(9, 1) == 22 / 1024
    assert sign_test(0, 0) == sign_test(4, 4) == 1
