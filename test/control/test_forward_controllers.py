"""The ros2_control driver on emulated stock forward controllers, in lockstep."""

import numpy as np
import pytest
from hardware_rig import Rig, Wire, robot_file

from atlas_control.hardware import ros2_control
from atlas_control.hardware.registry import load_driver
from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.msgs.types import torque_of
from atlas_core.robot import Robot
from atlas_sim.emulators.ros2_control import Ros2ControlEmulator
from atlas_stack.options import Options
from atlas_stack.stack import Stack

TWO = {"one": "position", "/robot/two": "effort"}


class StockWire(Wire):
    """Answers for the controllers' parameters at the second look, as over a network."""

    namespace = "/atlas"

    def __init__(self, robot):
        super().__init__()
        self.emulator = Ros2ControlEmulator(robot, self)
        self.controllers, self.meanwhile = dict(self.emulator.controllers), self.emulator.step

    def ask_parameters(self, node, names):
        def answers():
            yield None
            while node not in self.controllers:
                yield None
            yield [self.controllers[node].parameters[name] for name in names]

        return answers().__next__


def stock_robot(folder, configuration, controllers):
    return robot_file(folder, configuration, drivers={"ros2_control": {"controllers": controllers}})


def connected(file):
    robot = Robot(str(file))
    wire, driver = StockWire(robot), load_driver("ros2_control", robot, "")
    driver.connect(wire)
    return wire, driver


@pytest.fixture
def holding(tmp_path):
    stack = Stack(Options(robot=str(stock_robot(tmp_path, "test_stand", TWO))))
    wire = StockWire(stack.robot)
    rig = Rig(stack, load_driver("ros2_control", stack.robot, ""), wire.emulator, wire).bring_up()
    rig.finish("hold")
    return rig


@pytest.mark.parametrize(
    "controllers", [{"all": "effort"}, {"a": "position", "b": "position", "wheels": "velocity"}]
)
def test_each_joint_gets_its_own_torque_in_the_controllers_order(tmp_path, controllers):
    wire, driver = connected(stock_robot(tmp_path, "wheeled", controllers))
    driver.take_control()
    assert driver.read(0)
    state = wire.latest["/joint_states"]
    wish = np.random.default_rng(0).uniform(0, 1, (5, len(state.names)))
    driver.write(wish)
    wire.emulator.step()
    assert [j for each in wire.controllers.values() for j in each.joints] != list(state.names)
    assert torque_of(wire.emulator.setpoint, state) == pytest.approx(torque_of(wish, state))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda one, two: one.joints.pop(), "no controller in the robot file has"),
        (lambda one, two: one.joints.append("tail"), "/one has the joint 'tail'"),
        (lambda one, two: two.joints.append(one.joints[0]), "already commanded"),
        (lambda one, two: one.joints.append(one.joints[0]), "already commanded"),
        (lambda one, two: setattr(one, "interface", "effort"), "commands effort, and not position"),
        (lambda one, two: setattr(one, "interface", None), "is no forward controller"),
    ],
)
def test_controllers_that_do_not_fit_are_refused_and_get_nothing(tmp_path, spoil, message):
    wire, driver = connected(stock_robot(tmp_path, "test_stand", TWO))
    spoil(*wire.controllers.values())
    with pytest.raises(AtlasError, match=message):
        driver.take_control()
    assert wire.emulator.received == 0


def test_a_wheel_is_not_driven_by_position(tmp_path):
    file = stock_robot(tmp_path, "wheeled", {"body": "position", "wheels": "velocity"})
    wire, driver = connected(file)
    body, wheels = wire.controllers.values()
    body.joints.append(wheels.joints.pop())
    with pytest.raises(AtlasError, match="by position, since its kp is 0"):
        driver.take_control()


def test_a_controller_that_is_not_there_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(ros2_control, "ANSWER_TIMEOUT", 0.0)
    wire, driver = connected(stock_robot(tmp_path, "test_stand", TWO))
    del wire.controllers["/one"]
    with pytest.raises(AtlasError, match="/one has not said which joints it has"):
        driver.take_control()


def test_the_stack_must_not_share_joint_states_with_the_robot(tmp_path, monkeypatch):
    monkeypatch.setattr(StockWire, "namespace", "/")
    with pytest.raises(AtlasError, match="--namespace atlas"):
        connected(stock_robot(tmp_path, "test_stand", TWO))


@pytest.mark.parametrize("how", ["reconfigured", "restarted"])
def test_a_controller_that_comes_back_in_another_order_never_gets_the_old_one(holding, how):
    rig, one = holding, holding.wire.controllers["/one"]
    if how == "reconfigured":
        one.switch(False)
    else:
        rig.wire.filters["/joint_states"] = lambda _: None
    rig.run(0.6)
    assert ("hardware" if how == "reconfigured" else "state_late") in rig.supervisor.faults

    errors, plant = [], rig.emulator.plant

    def watch(targets):
        errors.append(np.abs(targets - plant.position[rig.robot.indices(one.joints)]).max())
        return targets

    one.joints.reverse()
    rig.wire.filters["/one/commands"] = watch
    rig.run(0.02)
    assert not errors
    if how == "reconfigured":
        one.switch(True)
    else:
        del rig.wire.filters["/joint_states"]
    rig.run(0.2)
    assert max(errors) < 0.1
    rig.bus.call(topics.RESET)
    rig.finish("hold")
