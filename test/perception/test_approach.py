"""Finding a load in the map, going to it, and the refusal of a lift from too far off."""

import cmath
import math
import re
from functools import partial

import pytest
from flight_logs import entry

from atlas_core.errors import AtlasError
from atlas_core.files import read_yaml, write_yaml
from atlas_core.msgs import topics
from atlas_core.msgs.types import FoundLoad, FoundLoads
from atlas_core.rotations import wrap
from atlas_data.flight_log.reader import decode
from atlas_eval.scenarios.navigation import OBSTACLES, ObstacleBox, add_blocks, wall
from atlas_policy.library import SHIPPED
from atlas_stack.lockstep import Lockstep
from atlas_stack.lockstep_link import LockstepLink
from atlas_stack.options import Options
from atlas_stack.stack import Stack


def fridge(centre, yaw=0.0):
    return ObstacleBox(centre, 0.225 + 0.225j, yaw, 0.65)


def among(stack, *blocks):
    """A walking robot, which must touch none of the blocks, and its client."""

    def judge():
        assert not run.truth.is_handled(OBSTACLES)

    run = Lockstep(stack, edit_spec=partial(add_blocks, list(blocks)), mapping=True)
    run.add("judge", judge)
    (client := LockstepLink(run).client()).start("walk")
    return run, client


def from_the_feet(run, place):
    feet = sum(complex(*run.truth.position(foot)[:2]) for foot in run.robot.file.feet) / 2
    return (place - feet) * cmath.rect(1, -run.truth.planar_pose[2])


def stack_with(folder, **load):
    """The shipped lift as the behavior `crate`, with these keys of `load` in place of `pickup`."""
    record = read_yaml(SHIPPED / "fridge.yaml")
    del record["load"]["pickup"]
    record |= {"name": "crate", "policy": str(SHIPPED / "fridge.onnx")}
    write_yaml(path := folder / "crate.yaml", record | {"load": record["load"] | load})
    return Stack(Options(policy=(str(path),)))


@pytest.mark.parametrize(("half", "height"), [(0.19 + 0.19j, 0.85), (0.275 + 0.275j, 0.5)])
def test_the_centre_of_a_small_or_a_large_load_is_found(biped_stack, half, height):
    run, client = among(biped_stack, ObstacleBox(1.5 + 1j, half, 0.2, height))
    client.sleep(1.3)
    (load,), here = run.bus.latest["map/loads"].loads, client.pose()
    true = 1.5 + 1j - complex(*run.truth.planar_pose[:2])
    assert abs(load.centre - complex(here.x, here.y) - true) < 0.02


def test_only_a_box_of_the_loads_size_is_found(biped_stack):
    sizes = [(0.12, 0.12, 0.65), (0.225, 0.36, 0.65), (0.225, 0.225, 0.4), (0.225, 0.225, 1.0)]
    others = [
        ObstacleBox(cmath.rect(1.7, 1 + i), complex(x, y), i, height)
        for i, (x, y, height) in enumerate(sizes)
    ]
    run, client = among(biped_stack, fridge(2 - 0.5j, 0.4), wall(-3 - 3j, 3 - 3j), *others)
    client.sleep(2)
    (load,), here = run.bus.latest["map/loads"].loads, client.pose()
    true = 2 - 0.5j - complex(*run.truth.planar_pose[:2])
    assert abs(load.centre - complex(here.x, here.y) - true) < 0.03
    assert abs(wrap(4 * (load.yaw - 0.4))) / 4 < math.radians(3)


def test_a_lift_from_too_far_off_is_refused_with_the_offset_until_the_robot_has_approached(
    biped_stack,
):
    run, client = among(biped_stack, fridge(-1.5 + 0.3j), wall(-1.8 - 2j, -1.8 + 2j))
    client.sleep(1.5)
    with pytest.raises(AtlasError, match=r"m behind and .* m to the left, turned by") as refusal:
        client.start("fridge")
    offset = [float(each) for each in re.findall(r"(\S+) m ", str(refusal.value))]
    assert (offset, run.mode) == (pytest.approx([1.01, 0.3], abs=0.05), "walk")
    client.approach("fridge")
    assert abs(from_the_feet(run, -1.5 + 0.3j) + 0.49) < 0.05
    client.start("fridge")
    with pytest.raises(AtlasError, match="needs empty arms"):
        client.approach("fridge")


def test_the_record_says_what_is_looked_for_and_a_side_without_room_is_passed_over(tmp_path):
    stack = stack_with(tmp_path, pickup={"size": [0.35, 0.7, 0.4], "position": [0.45, 0, 0.2]})
    crate = ObstacleBox(1.6 + 0.4j, 0.175 + 0.35j, math.pi / 2, 0.4)
    run, client = among(stack, crate, ObstacleBox(1.6 - 0.4j, 0.05 + 0.05j), fridge(-1.2))
    client.approach("crate")
    assert abs(from_the_feet(run, crate.centre) - 0.45) < 0.05
    assert run.truth.planar_pose[2] == pytest.approx(-math.pi / 2, abs=0.1)


def test_what_cannot_be_approached_is_named_and_its_lift_starts_blind(tmp_path, monkeypatch):
    monkeypatch.setattr("atlas_captain.approach.LOOK_TIME", 0.3)
    stack = stack_with(tmp_path)
    posts = (ObstacleBox(1.2 + (0.8 + 0.2j) * 1j**side, 0.05 + 0.05j, 0, 0.3) for side in range(4))
    run, client = among(stack, fridge(1.2), *posts)
    client.sleep(1)
    with pytest.raises(AtlasError, match=r"its record has no load.pickup"):
        client.approach("crate")
    with pytest.raises(AtlasError, match=r"no side of the load, 1.2 m away, has room"):
        client.approach("fridge")
    run.bus.filters["map/loads"] = lambda found: FoundLoads(found.stamp, found.feet, [])
    client.sleep(0.3)
    with pytest.raises(AtlasError, match=r"shows no load of 0.465 by 0.465 by 0.675 m"):
        client.approach("fridge")
    assert client.start("fridge") == "fridge started"
    (blind := LockstepLink(Lockstep(stack)).client()).start("walk")
    with pytest.raises(AtlasError, match="needs range sensors"):
        blind.approach("fridge")


def test_found_loads_keep_their_meaning_in_ros():
    found = FoundLoads(1.5, 0.04 + 0.01j, [FoundLoad("fridge", 1 - 2j, 0.5)])
    assert decode(topics.LOADS, entry(topics.LOADS, found, 1.0, 0)) == found
