"""The plant's watchdog: which commands reach the drives, and what they get when none come.

controller ─ 20 ms of silence ─► bridging ─ 120 ms ─► fallback ─► damping
     ▲─────── its next command ─────┘                    │           │
     ▲─────── a command that resumes, after `reset` ─────┘           │
     ▲─────── a command that asks for damping ───────────────────────┘

An e-stop ends each of these in damping. From `fallback` on, every joint state says how things
stand, and only a command that answers such a state is heard. So no stale command can resume.
"""

import math
from dataclasses import replace

import numpy as np

from atlas_control.fallback import Fallback
from atlas_core.arrays import Floats, any_of
from atlas_core.msgs import topics
from atlas_core.msgs.bus import Bus, unread
from atlas_core.msgs.joint_order import arranged
from atlas_core.msgs.plant_port import MAX_GAP, WATCHDOG, PlantPort, damping, is_passive
from atlas_core.msgs.types import (
    DAMPING,
    FAULT,
    KP,
    POSITION,
    ImuSample,
    JointCommand,
    JointState,
    Level,
    Mode,
    Reply,
    Status,
)
from atlas_core.robot import Robot
from atlas_core.timing import ROUNDING


class Watchdog:
    """Obeys one controller at a time, and stands in for it. The sim and hardware nodes share it."""

    def __init__(self, robot: Robot, bus: Bus, port: PlantPort) -> None:
        self._robot, self._port, self._fallback = robot, port, Fallback(robot, bus)
        self._commands = bus.reader(topics.JOINT_COMMAND)
        self._latched_faults = bus.reader(topics.LATCHED_FAULTS)
        self._send_inherited = bus.publisher(topics.INHERITED_FAULTS)
        bus.service(topics.ESTOP, self._estop, urgent=True)  # as well as the controller
        # The plant's latency is part of the 20 ms, and a slow loop needs a few ticks of slack.
        self._patience = max(WATCHDOG - robot.file.latency, 3 * robot.period) - ROUNDING
        self._sensed: tuple[JointState, ImuSample] | None = None
        self._held: JointCommand | None = None  # the last command of the sender that is obeyed
        self._not_before = -math.inf
        self._stranger: str | None = None  # another sender, heard since that command
        self._estopped_by: str | None = None
        self._takeover = ""  # see `JointState.takeover`
        self._lost: Status | None = None  # the last sender, with the faults for its successor
        self._faults: dict[str, str] = {}  # the obeyed controller's
        self._trips = 0

    @property
    def is_balancing(self) -> bool:
        """Whether the controller says that the robot carries itself."""
        return self._held is not None and self._held.balancing

    @property
    def has_robot(self) -> bool:
        """Whether the fallback drives the robot, so that no command is worth waiting for."""
        return self._fallback.is_engaged

    def publish(self, state: JointState, imu: ImuSample) -> None:
        """Publish the plant's sensors, marked with what the watchdog does."""
        state.takeover, self._sensed = self._takeover, (state, imu)
        self._port.publish(state, imu)

    def setpoint(self, time: float, *, cradled: bool = False) -> Floats | None:
        """What the drives are to do now, in the robot's joint order. None means damp."""
        if self._sensed:
            self._fallback.listen(time, self._sensed[0])
        if self._held and (latched := self._latched_faults()):
            self._faults = dict(latched.values)
        for command in unread(self._commands):
            self._hear(command, time, cradled)
        if (held := self._held) and self._is_fresh(held, time):
            self._fallback.release()
            return held.setpoint
        return self._stand_in(time) if held or self._fallback.is_engaged else None

    def dismiss(self, time: float) -> None:
        """Damp, until a sender asks for damping itself in answer to a state from `time` on."""
        self._drop_sender(time, "the controller before this one ended")
        self._fallback.release()
        if self._takeover in topics.OFFERS:
            self._takeover = DAMPING

    def describe(self, status: Status) -> Status:
        """Add the watchdog's part to the diagnostics of the plant's node."""
        values = {**status.values, "watchdog_trips": str(self._trips)}
        has_lasted = self._sensed and self._sensed[0].stamp - self._not_before > MAX_GAP
        if not (self._takeover and has_lasted):  # a live controller would have answered by then
            return replace(status, values=values)
        faults = self._lost.values if self._lost else {}
        values |= {FAULT + name: cause for name, cause in faults.items()}
        doing = f"following the {self._takeover} node" if self.has_robot else self._takeover
        message = f"{status.message}; {doing}, without a controller"
        return Status(status.name, Level.ERROR, message, values)

    def _estop(self) -> Reply:
        self.dismiss(self._sensed[0].stamp + self._robot.period / 2 if self._sensed else -math.inf)
        self._takeover = Mode.ESTOP.value
        return Reply(True, "damping until reset")

    def _hear(self, command: JointCommand, time: float, cradled: bool) -> None:
        """Hold a command, if it is to be obeyed."""
        setpoint = arranged(command.setpoint, command.names, self._robot.joints)
        held, stamp = self._held, command.stamp
        if held and command.sender != held.sender:
            self._stranger = command.sender
            return
        if command.estopped and self._is_fresh(command, time):
            self._estopped_by = command.sender  # even unobeyed, as while a remote's e-stop is held
        if held and not self._is_fresh(command, time) and is_passive(setpoint):
            stamp = time  # the controller may damp the robot even when its clock has gone wrong
        elif stamp < self._not_before - ROUNDING or not self._is_fresh(command, time):
            return
        if any_of(~np.isfinite(setpoint)) or any_of(setpoint[KP:] < 0):
            return
        if held is None and not self._may_begin(command, cradled or is_passive(setpoint)):
            return
        if self._stranger is not None:  # only now is it no restart, since the first still sends
            self._port.report("second_sender", f"'{self._stranger:.60}' also sends joint_command")
        if command.estopped and not is_passive(setpoint):
            setpoint = damping(self._robot, setpoint[POSITION])
        flags = command.sender, command.balancing and not command.estopped, command.estopped
        self._held = JointCommand(stamp, self._robot.joints, setpoint, *flags)
        self._estopped_by = command.sender if command.estopped else None
        self._takeover, self._stranger = "", None

    def _may_begin(self, command: JointCommand, is_harmless: bool) -> bool:
        """Whether a sender may have the robot, which nobody has now."""
        if command.estopped or self._takeover == Mode.ESTOP:
            return command.estopped
        if self._estopped_by not in (None, command.sender):
            self._port.report("inherited_estop", "the controller before this one was e-stopped")
            return False
        return command.resuming if self.has_robot else is_harmless

    def _stand_in(self, time: float) -> Floats | None:
        """The setpoint while no fresh command is held."""
        if self._sensed is None:
            return None
        fallback, held, (state, imu) = self._fallback, self._held, self._sensed
        if held and not fallback.is_engaged:
            self._trips += 1
            fallback.engage(held, state)
        if held and time - held.stamp > MAX_GAP:
            cause = f"no command came from '{held.sender:.60}' for {MAX_GAP:g} s"
            self._drop_sender(time + self._robot.period / 2, cause)
            if not held.balancing:
                self._give_up({})
                return None
            fallback.take_over()
        if time - state.stamp > MAX_GAP:
            self._give_up({"state_late": "the robot's own readings stopped"})
            return None
        if held and is_passive(held.setpoint):  # the limiter might add a torque to it
            return None
        setpoint = fallback.step(state, imu)
        if fallback.faults:
            self._give_up(fallback.faults)
            return None
        self._takeover = "" if self._held else fallback.source
        return setpoint

    def _drop_sender(self, not_before: float, cause: str) -> None:
        if self._held:
            faults = {**self._faults, "controller_lost": cause}
            self._lost = Status(self._held.sender, Level.ERROR, values=faults)
            self._send_inherited(self._lost)
        self._held, self._not_before, self._stranger = None, not_before, None

    def _give_up(self, faults: dict[str, str]) -> None:
        self.dismiss(self._not_before)
        self._takeover = DAMPING
        if self._lost and faults:
            self._lost = replace(self._lost, values={**self._lost.values, **faults})
            self._send_inherited(self._lost)

    def _is_fresh(self, command: JointCommand, time: float) -> bool:
        return -ROUNDING < time - command.stamp < self._patience
