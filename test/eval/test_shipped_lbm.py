"""The LBM that ships, through the whole stack in lockstep."""

import pytest

from atlas_bringup.scripting import simulate
from atlas_core.errors import AtlasError
from atlas_eval.evaluation import trial_for
from atlas_eval.trial import EvalRequest
from atlas_policy.lbm.model import SHIPPED_FILE, Lbm, LbmGraph
from atlas_policy.lbm.text import TextEncoder, normalise_prompt
from atlas_sim.gl import working_backend
from atlas_sim.tasks import TASKS
from atlas_stack.lbm import chosen_lbm
from atlas_stack.options import Options

LEARNED = [task for name, task in TASKS.items() if name not in ("tablecloth", "rope")]
ON_THE_STAND = [task for task in LEARNED if task.name != "floor_pick"]


@pytest.fixture
def offline(monkeypatch):
    """A machine that can draw, and has no text encoder."""
    if working_backend() is None:
        pytest.skip("neither EGL nor OSMesa")

    def absent(*_, **__):
        raise AtlasError("the text encoder is not here")

    monkeypatch.setattr(TextEncoder, "__init__", absent)


def outcome(robot="", **settings):
    return trial_for(EvalRequest("lbm", Options(robot=robot), tuple(settings.items()))).run(0, 0)


def test_it_is_small_and_knows_the_prompts_but_not_the_rewordings():
    known = LbmGraph(SHIPPED_FILE).contract.prompts.keys()
    assert SHIPPED_FILE.stat().st_size < 20e6
    assert known == {normalise_prompt(prompt) for task in LEARNED for prompt in task.prompts}
    assert known.isdisjoint(normalise_prompt(text) for task in LEARNED for text in task.rewordings)


@pytest.mark.usefixtures("offline")
@pytest.mark.parametrize(
    ("robot", "task"), [("", "legs+parts"), ("", "stool"), ("biped", "plates")]
)
def test_it_does_what_it_is_asked(robot, task):
    result = outcome(robot, task=task)
    assert result.failure is None
    assert all(value == 1 for name, value in result.metrics.items() if name.endswith("finished"))


@pytest.mark.usefixtures("offline")
def test_it_says_that_a_thing_is_not_there_and_touches_nothing():
    assert outcome(task="stool", absent="true").failure is None


@pytest.mark.usefixtures("offline")
def test_it_needs_its_camera():
    assert outcome(task="parts", blank="true", patience="8").failure


@pytest.mark.usefixtures("offline")
def test_it_refuses_what_it_was_not_trained_for():
    with simulate("test_stand", scene="stool") as robot:
        before = robot.behavior_status()
        with pytest.raises(AtlasError, match=r"none of.*turn the stool over"):
            robot.prompt("juggle")
        assert robot.prompt("stop").message == "idle"
        assert robot.behavior_status() == before


@pytest.mark.usefixtures("offline")
def test_it_takes_each_rewording_for_its_task():
    prompts = Lbm(SHIPPED_FILE, "atlas_test_stand").prompts
    for task in ON_THE_STAND:
        assert {prompts.match(text) for text in task.rewordings} <= set(task.prompts)


@pytest.mark.usefixtures("offline")
def test_it_refuses_the_tasks_that_it_has_not_learned():
    prompts = Lbm(SHIPPED_FILE, "atlas_test_stand").prompts
    for task in (task for task in TASKS.values() if task not in ON_THE_STAND):
        for text in (*task.prompts, *task.rewordings):
            with pytest.raises(AtlasError, match="none of the trained tasks"):
                prompts.match(text)


@pytest.mark.usefixtures("offline")
def test_the_biped_refuses_what_only_the_stand_has_learned():
    prompts = Lbm(SHIPPED_FILE, "atlas_biped").prompts
    for text in (*TASKS["stool"].prompts, *TASKS["tyre"].prompts, *TASKS["tyre"].rewordings):
        with pytest.raises(AtlasError, match="none of the trained tasks"):
            prompts.match(text)
    for task in (TASKS[name] for name in ("legs", "parts", "plates", "floor_pick")):
        assert {prompts.match(text) for text in task.rewordings} <= set(task.prompts)
    assert len(prompts.tasks) == 4


@pytest.mark.parametrize(
    ("options", "chosen"),
    [
        (Options("test_stand", scene="tyre"), "shipped"),
        (Options("biped", scene="workshop"), "shipped"),
        (Options("biped", scene="tyre"), None),
        (Options("test_stand"), None),
        (Options("test_stand", scene="workshop", lbm="none"), None),
        (Options("test_stand", scene="workshop", robot="mine.yaml"), None),
        (Options("test_stand", scene="workshop", driver="ros2_control"), None),
        (Options("wheeled", lbm="mine.onnx"), "mine.onnx"),
    ],
)
def test_it_is_loaded_unasked_only_where_it_was_trained(options, chosen):
    assert chosen_lbm(options) == chosen
