"""The shipped behaviors that take a load from a table or a rack, and how they are interrupted."""

import numpy as np
import pytest

from atlas_captain.mission.file import read_mission
from atlas_captain.mission.run import run_mission
from atlas_core.msgs import topics
from atlas_sim.loads import read_load
from atlas_sim.loads.placed import SUPPORTS, PlacedLoad
from atlas_sim.props import PROP
from atlas_stack.lockstep import Lockstep
from atlas_stack.lockstep_link import LockstepLink
from atlas_stack.options import Options
from atlas_stack.stack import Stack

AWAY = {"shoulder_carry": 0.4, "box_hug": -0.4}  # m/s forward, from the support


@pytest.fixture(params=AWAY)
def run(request):
    """It has lifted the load."""
    file = read_load(request.param)
    load = PlacedLoad.average(file, (*file.position, 0))
    run = Lockstep(Stack(Options(policy=(request.param,))), edit_spec=load.build, mapping=False)
    run.start("balance")
    run.run(0.5)
    run.start(request.param)
    run.run(run.stack.given[0].way_out.rewind)
    assert is_carried(run)
    return run


def is_carried(run):
    truth = run.truth
    is_resting = truth.touches(truth.geom(PROP), truth.geoms_of(SUPPORTS))
    return truth.position(PROP)[2] > 1 and not is_resting


def steered(run, seconds):
    """The meters that it goes."""
    start = run.truth.planar_pose[0]
    for _ in range(round(seconds / 0.25)):
        run.send_velocity(np.array([AWAY[run.stack.given[0].name], 0, 0]))
        run.run(0.25)
    return abs(run.truth.planar_pose[0] - start)


def test_a_stop_away_from_the_support_pauses_the_robot_with_its_load(run):
    assert steered(run, 2.5) > 0.5
    assert "stopped with the load" in run.bus.call(topics.STOP).message
    steered(run, 1)
    assert (steered(run, 1.5) < 0.1, is_carried(run)) == (True, True)
    run.start(run.mode)
    assert (steered(run, 1.5) > 0.25, is_carried(run)) == (True, True)


def test_the_standby_keeps_the_load_of_a_lost_policy_node_until_a_mission_sets_it_down(
    run, tmp_path
):
    run.frozen.add("policy")
    run.run(0.3)
    assert (steered(run, 1) < 0.1, is_carried(run), [*run.faults]) == (True, True, ["policy_lost"])
    (path := tmp_path / "mission.yaml").write_text("steps: [do: set_down]")
    assert not run_mission(read_mission(path), LockstepLink(run).client(), lambda _: None).failed
    truth = run.truth
    assert (run.mode, truth.tilt < 0.15) == ("balance", True)
    assert truth.touches(truth.geom(PROP), truth.geoms_of(SUPPORTS))
