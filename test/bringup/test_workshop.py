"""Cameras, scripted demonstrations and their judge."""

import json

import numpy as np
import pytest
from atlas_sim.demonstrator import demonstration
from atlas_sim.workshop import TRUCK

from atlas_bringup.cli import main
from atlas_bringup.lockstep import Lockstep
from atlas_bringup.options import Options
from atlas_bringup.stack import Stack
from atlas_bringup.statistics import sign_test, wilson_interval
from atlas_core import topics
from atlas_core.messages import JointValues
from atlas_core.robot_file import BUILT_IN
from atlas_core.task_command import CommandSender, Proprioception, at_rest, command_columns
from atlas_sim.chores import CHORES, Bench, ChoreJudge, Knock
from atlas_sim.gl import working_backend


@pytest.fixture
def gl():
    if working_backend() is None:
        pytest.skip("neither EGL nor OSMesa")


@pytest.fixture(scope="module")
def stack():
    return Stack(Options("test_stand", scene="workshop"))


@pytest.mark.usefixtures("gl")
def test_a_camera_shows_a_thing_where_its_lens_says(stack):
    run = Lockstep(stack)
    run.bus.publisher(topics.JOINT_TARGETS)(JointValues(0, ("neck_pitch",), np.array([0.6])))
    run.run(0.8)
    for name in ("left", "right"):
        image, lens = (run.bus.latest[t(name).name] for t in (topics.camera, topics.camera_info))
        red, green, blue = image.rgb().transpose(2, 0, 1).astype(int)
        orange = np.argwhere((red > 1.8 * green) & (green > 3 * blue) & (green > 30))
        frame = run.plant.data.body(lens.frame)
        x, y, z = (run.plant.data.body("part").xpos - frame.xpos) @ frame.xmat.reshape(3, 3)
        expected = lens.focal_length * np.array([y, x]) / z + (lens.width - 1) / 2
        assert orange.mean(axis=0) == pytest.approx(expected, abs=2)


@pytest.mark.parametrize(("task", "knocked"), [("plates", False), ("parts", True)])
def test_a_script_does_its_chore_and_picks_up_what_it_drops(stack, task, knocked):
    run, columns = Lockstep(stack, 1), command_columns(stack.robot)
    senses, send = Proprioception(stack.robot, columns, run.bus), CommandSender(columns, run.bus)
    bench, chore, lifted = Bench(run.plant), CHORES[task], []
    judge, other = ChoreJudge(chore, bench), ChoreJudge(CHORES["legs"], bench)
    if knocked:
        run.add("knock", Knock(chore.thing, bench).step)
    run.start("whole_body")
    run.run(0.1)
    assert senses.row()[:3] == pytest.approx(bench.witness.pose("left_hand").position, abs=0.003)
    start = at_rest(columns, senses.row())
    for command in demonstration(task, columns, start, bench, np.random.default_rng(1)):
        send(run.time, command)
        run.run(1 / 30)
        judge.watch()
        lifted.append(bench.position(chore.thing)[2] > 1.16)
    assert judge.failure() is None
    assert np.count_nonzero(np.diff(np.array(lifted, int)) > 0) >= 1 + knocked
    assert other.failure() == f"it delivered the {chore.thing}, which was not asked for"


def test_a_thing_that_only_falls_through_its_place_is_not_delivered(stack):
    run = Lockstep(stack)
    judge, part = ChoreJudge(CHORES["parts"], Bench(run.plant)), run.plant.data.joint("part")
    part.qpos[:3] = *TRUCK.centre[:2], 1.0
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

    robot, folder = tmp_path / "robot.yaml", tmp_path / "demonstrations"
    small = "cameras: {left: {size: [96, 96]}, right: {size: [96, 96]}}"
    robot.write_text(f"extends: {BUILT_IN / 'test_stand.yaml'}\n{small}")
    arguments = "collect", "legs", "-o", folder, "--episodes", 1, "--robot", robot, "--json"
    assert main(list(map(str, arguments))) == 0
    assert json.loads(capsys.readouterr().out)["failures"] == {}
    (episode,) = (dataset := Dataset(folder)).episodes
    assert (episode.source, episode.outcome) == ("scripted", "success")
    assert episode.prompt in CHORES["legs"].prompts
    assert check(dataset) == []
    rows, hand = dataset.columns(0), dataset.vectors["action"].index("right_hand.x")
    action, state = rows["action"][:, hand], rows["observation.state"][:, hand]
    errors = [np.abs(action[:-9] - state[lag:][: len(state) - 9]).mean() for lag in range(9)]
    assert 2 <= np.argmin(errors) <= 5  # the command leads


def test_intervals_and_significance_are_the_textbooks():
    assert wilson_interval(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert wilson_interval(0, 20) == pytest.approx((0, 0.1611), abs=1e-4)
    assert sign_test(1, 9) == sign_test(9, 1) == 22 / 1024
    assert sign_test(0, 0) == sign_test(4, 4) == 1
