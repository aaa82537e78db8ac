"""The random operator, its judge, and the shrinking of a failure."""

import numpy as np
import pytest

from atlas_core.errors import AtlasError
from atlas_core.msgs.types import POSITION
from atlas_eval.evaluation import trial_for
from atlas_eval.random_operator import RandomOperator, as_text, parse_commands
from atlas_eval.scenarios.random_commands import OperatedRun, shrink
from atlas_eval.trial import EvalRequest
from atlas_policy.library import SHIPPED
from atlas_stack.options import Options
from atlas_stack.stack import Stack


def judged(seed=0, **settings):
    request = EvalRequest("random_commands", Options(), tuple(settings.items()))
    return trial_for(request).run(seed, 0)


def test_the_operator_tries_everything_and_its_commands_survive_as_text(biped_stack):
    operator = RandomOperator(biped_stack, 1.0, np.random.default_rng(0))
    commands = [operator.first()]
    for _ in range(1500):
        commands.append(operator.after(commands[-1].time, is_limp=False))
    robot = biped_stack.robot
    named = {name for command in commands for name in command.names}
    assert named == {*biped_stack.behaviors, *robot.joints, *robot.target_frames}
    forward = [command.values[0] for command in commands if command.kind == "velocity"]
    limits = biped_stack.loaded["policy"][0].policy.contract.commands.forward
    assert (min(forward), max(forward)) == pytest.approx(limits, abs=0.005)
    assert parse_commands(f"{as_text(commands)}; 9999 end", biped_stack)[:-1] == commands


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("0 strat walk; 1 end", "did you mean 'start'"),
        ("0 start wlak; 1 end", "did you mean 'walk'"),
        ("0 velocity 1 0 0; 1 end", "TURN SECONDS"),
        ("0 height tall; 1 end", "height METRES"),
        ("0 joints neck_yaw nan; 1 end", "ANGLE"),
        ("2 stop; 1 end", "order of their times"),
        ("0 stop", "must be 'end'"),
    ],
)
def test_a_wrong_sequence_is_refused(text, complaint, biped_stack):
    with pytest.raises(AtlasError, match=complaint):
        parse_commands(text, biped_stack)


def test_a_failure_is_shrunk_to_its_cause_and_replays(tmp_path):
    record = tmp_path / "touchy.yaml"
    record.write_text(
        f"version: 1\nname: touchy\npolicy: {SHIPPED / 'walk.onnx'}\nenvelope: {{min_height: 2}}"
    )
    stack = Stack(Options(policy=(str(record),)))
    text = "0 start balance; 0.06 height 0.9; 0.1 stop; 0.2 start touchy; 0.2 start hold; 1 end"
    run = OperatedRun(stack)
    incident = run.play(parse_commands(text, stack))
    commands, _ = shrink(stack, 0, run.given, incident, budget=6)
    assert [command.names for command in commands] == [("balance",), ("touchy",), ()]
    result = judged(policy=str(record), replay=as_text(commands))
    assert (result.metrics["falls"], result.metrics["faults"]) == (1, 0)
    assert result.failure.startswith("fall: tilted by")


def test_the_judge_sees_an_arm_that_presses_on_the_body(biped_stack):
    def pressing(command):
        command.setpoint[POSITION, command.names.index("left_shoulder_roll")] = -0.5
        return command

    run = OperatedRun(biped_stack)
    run.bus.filters["joint_command"] = pressing
    incident = run.play(parse_commands("1 end", biped_stack))
    assert incident.kind == "self_contacts"
    assert "left_" in incident.description


def test_a_minute_of_random_commands_does_no_harm():
    assert judged(minutes="1", shrink="0").failure is None
