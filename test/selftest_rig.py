"""A self-test in lockstep, on an emulated robot that differs from its file as a real one does."""

import copy
from contextlib import ExitStack
from dataclasses import replace
from unittest.mock import patch

import numpy as np
from hardware_rig import Rig, RigLink, Wire

from atlas_bringup.selftest.procedure import SelfTest
from atlas_control.hardware.registry import load_driver
from atlas_sim.emulators.ros2_control import Ros2ControlEmulator
from atlas_sim.emulators.unitree import UnitreeEmulator


def real_robot(robot, rng):
    """Its friction, torque constants and noise are its own."""
    real, count = copy.copy(robot), len(robot.joints)
    real.friction = robot.friction * rng.uniform(0.5, 1.5, count)
    real.friction += robot.peak_torque * rng.uniform(0.002, 0.015, count)
    real.load_friction = rng.uniform(0, 0.05, count)
    real.torque_constant_ratio = rng.uniform(0.95, 1.05, count)
    noise = {name: value * rng.uniform(0.5, 2) for name, value in robot.file.noise}
    real.file = robot.file.model_copy(update={"noise": type(robot.file.noise)(**noise)})
    return real


def hoisted(stack, seed, *orders):
    """A link to the robot, hanging passive with these orders given to its emulator.

    Its masses are off by up to 5%, their centres by 3 mm, its zeros by 0.5° and its IMU by 0.5°.
    """
    rng, robot, wire = np.random.default_rng(seed), stack.robot, Wire()
    is_unitree = "unitree" in robot.file.drivers
    emulator = (UnitreeEmulator if is_unitree else Ros2ControlEmulator)(
        real_robot(robot, rng), wire
    )
    model = emulator.plant.model
    model.body_mass[:] *= rng.uniform(0.95, 1.05, model.nbody)
    model.body_ipos[1:] += rng.uniform(-0.003, 0.003, (model.nbody - 1, 3))
    model.body_sameframe[:] = model.site_sameframe[:] = 0  # or MuJoCo would not read those
    imu = model.site("atlas_imu").quat
    imu += rng.uniform(-1, 1, 4) * np.radians(0.5) / 2
    imu /= np.linalg.norm(imu)
    for joint in robot.joints:
        emulator.obey(f"offset {joint} {rng.uniform(-0.5, 0.5)}")
    with ExitStack() as patches:
        if is_unitree:
            patches.enter_context(patch("atlas_core.wire.unitree_dds.UnitreeLink", lambda *_: wire))
        driver = load_driver(
            *(("unitree", robot, "lo") if is_unitree else ("ros2_control", robot, ""))
        )
        rig = Rig(stack, driver, emulator, wire).bring_up()
    rig.run(rng.uniform(1, 2))  # it sags, and the sensors' noise moves on
    for order in orders:
        emulator.obey(order)
    rig.run(0.1)
    return RigLink(rig)


def record(link, *groups):
    """The arguments of `diagnose`, from a self-test of these groups or of all."""
    robot = link.rig.robot
    test, groups = SelfTest(link.client(), robot, link), groups or list(robot.groups)
    recording = test.run(groups, lambda _: None)
    return robot, recording, [j for g in groups for j in robot.groups[g].tolist()], test.shapes


def misread(recording, joint, sign, zero):
    """The same motion, on a robot whose joint reads sign * angle + zero."""
    unit = np.eye(recording.position.shape[1])[joint]
    signs, zeros = 1 + (sign - 1) * unit, zero * unit
    angles = {name: signs * getattr(recording, name) + zeros for name in ("position", "target")}
    torques = {name: signs * getattr(recording, name) for name in ("demand", "reported")}
    return replace(recording, **angles, **torques)


def named(reports):
    """Pairs of joint and fault."""
    return [(joint, fault) for joint, report in reports.items() for fault in report.faults]
