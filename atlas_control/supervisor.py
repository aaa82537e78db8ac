"""The state machine that owns the mode. It has no I/O, and knows faults only by their reaction.

passive ─► hold ─► behavior ◄─► balance ─► park ─► settle ─► passive
any mode ─► estop ─► (reset) ─► passive

A behavior hands the robot over only at a safe point, and the mode that was asked for waits until
then. The behavior's record gives its way there: on through a phase of its envelope, such as the
flight of a flip, or back through its motion, in the mode set_down. Likewise whole_body lasts until
the robot has risen, since a policy can take the legs only from an upright stance. A load that needs
a support is not set down in order to balance: the robot pauses with it.
"""

import math
from collections.abc import Mapping
from dataclasses import replace

from atlas_control.faults import BLIND, FAULTS, WHOLE_BODY, Reaction
from atlas_core.behavior import Behavior
from atlas_core.behavior_clock import BehaviorClock
from atlas_core.msgs.topics import POLICY, STANDBY
from atlas_core.msgs.types import FINITE_MODES, EndedBy, Level, Mode, Status

CROUCH_TIME = 2.0  # s for which a policy stops and crouches before the robot settles
BRAKE_TIME = 4.0  # s at most for which it then waits for the robot to be at rest
AFTERMATH = 3.0  # s after a behavior's end, in which a collapse still fails it
RISE_TIME = 5.0  # s at most for which whole-body control stands up before it lets go
SINK_TIME, SOFTEN_TIME = 2.5, 1.5  # s to reach the parked pose, and then to go soft
NOT_UP = "it has not risen to its height; something may be in its way"
STIFFEN_TIME = 0.5  # s from damping to full stiffness

DAMPED_MODES = (Mode.PASSIVE, Mode.ESTOP)
PARKING_MODES = (Mode.PARK, Mode.SETTLE)


def _has_an_end(behavior: Behavior) -> bool:
    """Whether ending it early is a failure."""
    return bool(behavior.duration) or behavior.name in FINITE_MODES


class Supervisor:
    """Decides the mode from starts, stops, faults and time, and reports how each behavior ends."""

    def __init__(self, behaviors: Mapping[str, Behavior]) -> None:
        self._behaviors = behaviors
        self.time = self.since = 0.0  # now, and when the mode began
        self.mode: str = Mode.PASSIVE
        self.balancing = False  # a policy, or whole-body control, carries the robot
        self.is_lying = False  # it is on the floor, so that damping cannot drop it
        self.next_mode: str | None = None  # which waits for a safe point, or for the robot to rise
        self._rising_since = 0.0
        self.clock = BehaviorClock(self.mode, 0.0)
        self.faults: dict[str, str] = {}  # latched, with their causes
        self.distrusted: set[str] = set()  # sources whose faults are latched
        self.running: Behavior | None = None
        self._stopping: Behavior | None = None  # its outcome waits for the next mode
        self._succeeded: tuple[Behavior, float] | None = None  # the last to do so, and when
        self.news: list[Status] = [Status("", message="idle", values={"state": "idle", "run": "0"})]
        self.estops = 0  # so far, from any source
        self._runs = 0

    @property
    def parking(self) -> bool:
        return (self.next_mode or self.mode) in PARKING_MODES

    @property
    def committed(self) -> Behavior | None:
        """The behavior that has the robot, if that must first reach a safe point, and can."""
        behavior = self._behaviors.get(self.clock.behavior)
        if behavior is None or not self.balancing or self.distrusted >= {POLICY, STANDBY}:
            return None
        return None if self.clock.is_safe(behavior, self.time) else behavior

    def resumes(self, behavior: Behavior) -> bool:
        """Whether starting it only lets a robot go on that has paused with its load."""
        return self.clock.is_paused and behavior is self.committed

    def way_on(self) -> str:
        """What a person can do about a robot that has paused with its load."""
        if self.distrusted:
            return "bring the load's support to it, and start set_down"
        first = "reset, and then " * self._has_stopping_fault()
        return f"{first}start {self.mode} to go on, or set_down if the load is over its support"

    def refusal(self, behavior: Behavior) -> str | None:
        """Why the mode forbids this start, if it does."""
        if self.mode == Mode.ESTOP:
            return "the e-stop is latched; reset first"
        owner = self.committed
        rewinds = owner is not None and owner.way_out is not None
        if behavior.name == Mode.PARK:
            if owner and not rewinds and "damp" in (owner.on_stop, owner.on_fault):
                return f"{self.mode} cannot park from where it is; stop it"
            return "the robot is passive already" if self.mode == Mode.PASSIVE else None
        if behavior.name == Mode.SET_DOWN and not self.parking:
            return None if rewinds else "the robot has lifted nothing"
        if self.resumes(behavior) and not self._has_stopping_fault():
            return None  # a low battery must not keep the load from its support
        if self.clock.is_paused:
            return f"{self.mode} has paused with its load; {self.way_on()}"
        if self.faults:
            name, cause = next(iter(self.faults.items()))
            return f"the fault {name} is latched ({cause}); reset first"
        if self.parking:
            return "the robot is parking"
        if self.mode == Mode.SET_DOWN:
            return "the robot is setting its load down"
        if rewinds:
            return f"{self.mode} has a load; start set_down first"
        if owner:
            return f"{self.mode} must first bring the robot back to its feet"
        if behavior.name == Mode.HOLD and self.balancing:
            return "the robot is balancing, and would topple in a stiff pose; park first"
        return None

    def start(self, behavior: Behavior) -> None:
        """Start a behavior. The caller has checked `refusal` and the entry conditions."""
        state = "failed" if self.running and _has_an_end(self.running) else "succeeded"
        self.finish(state, f"replaced by {behavior.name}", EndedBy.START)
        self.running, self._succeeded = behavior, None
        self._runs += 1
        self._announce(behavior, "running", "")
        if behavior.name == Mode.PARK:
            self._react(Reaction.SETTLE)
        elif behavior.name == Mode.SET_DOWN:
            self._enter(Mode.BALANCE)
        elif self.resumes(behavior):
            self.clock = replace(self.clock, paused=math.inf)
        else:
            self._enter(behavior.name)

    def stop(self, *, link_lost: bool = False) -> None:
        """End the running behavior. Its success waits for as long as it keeps the robot."""
        if (running := self.running) is None or self.parking:
            return
        reaction = self._asked(running, running.on_stop)
        if link_lost:
            self.finish("failed", "the operator's link was lost", EndedBy.LINK)
        elif _has_an_end(running) or (reaction == Reaction.DAMP and self.balancing):
            self.finish("failed", "stopped", EndedBy.STOP)
        self._react(reaction)
        if self.running and self.next_mode:
            self.running, self._stopping = None, running
            self._announce(running, "stopping", "stopped", EndedBy.STOP)
        else:
            self.finish("succeeded", "stopped", EndedBy.STOP)

    def estop(self, reason: str = "e-stop") -> None:
        self.estops += 1
        self._reopen_if_paused()
        self.finish("failed", reason, EndedBy.ESTOP)
        self._enter(Mode.ESTOP)

    def reset(self) -> None:
        self.faults.clear()
        self.distrusted.clear()
        if self.mode == Mode.ESTOP:
            self._enter(Mode.PASSIVE)

    def take_back(self, source: str) -> None:
        """Balance a robot that the plant's fallback has kept up with this source."""
        self.distrusted.discard(source)
        self._enter(Mode.BALANCE)
        self.balancing = True

    def reset_scene(self) -> None:
        """Fail the behavior and damp, because the simulated scene was reset under the robot."""
        self.finish("failed", "the scene was reset", EndedBy.SCENE_RESET)
        self._react(Reaction.DAMP)

    def give_up(self, reason: str, ended_by: EndedBy, *, is_safe: bool = False) -> None:
        """Fail the behavior and stand, without a fault. If it `is_safe`, it needs no way out."""
        self._reopen_if_paused()
        self.finish("failed", reason, ended_by)
        if is_safe:
            self.clock = BehaviorClock(Mode.BALANCE, self.time)
        self.clock = self.clock.leaving(self.time)
        self._react(Reaction.BALANCE)

    def fault(self, name: str, cause: str) -> None:
        """Latch a fault and react to it. It is called again for as long as the cause lasts."""
        fault, owner = FAULTS[name], self.committed or self.running or self._stopping
        if name in self.faults and fault.reaction == Reaction.BALANCE and self.clock.has_turned:
            return  # it is on its way to balance, and a `set_down` that was asked for may succeed
        self.faults.setdefault(name, cause)
        if fault.reaction > Reaction.BALANCE:
            self._reopen_if_paused()
        self.distrusted.update(fault.distrusts)
        if (reaction := fault.reaction) == Reaction.ESTOP:
            self.estop(f"{name}: {cause}")
            return
        parking_anyway = self.parking and reaction <= Reaction.SETTLE
        if owner and reaction > Reaction.REFUSE and not parking_anyway:
            reaction = max(reaction, self._asked(owner, owner.on_fault))
            self.finish("failed", f"{name}: {cause}", EndedBy.FAULT)
        elif reaction == Reaction.DAMP and self.balancing and self._succeeded:
            behavior, ended = self._succeeded
            if self.time - ended < AFTERMATH:
                self._announce(behavior, "failed", f"{name}: {cause}", EndedBy.FAULT)
        self._react(reaction)
        if self.next_mode and WHOLE_BODY in self.distrusted:
            self._enter(self.next_mode)
        if self.distrusted.issuperset(BLIND) and self.mode == Mode.PARK:
            self.finish("failed", f"{name}: {cause}", EndedBy.FAULT)  # it goes down unbalanced
            self._enter(Mode.SETTLE)

    def advance(self, time: float, at_rest: bool = True, upright: bool = True) -> Behavior | None:
        """Let time pass. Returns a successor that is now due to start."""
        self.time = time
        elapsed, running = time - self.since, self.running
        if self._stopping and not self.next_mode:
            self.finish("succeeded", "stopped", EndedBy.STOP)
        if self.next_mode:
            if not self.committed and (upright or time - self._rising_since >= RISE_TIME):
                return self._hand_over(self.next_mode)
        elif self.mode == Mode.PARK and elapsed >= CROUCH_TIME + BRAKE_TIME * (not at_rest):
            self._enter(Mode.SETTLE)
        elif self.mode == Mode.SETTLE and elapsed >= SINK_TIME + SOFTEN_TIME:
            self.finish("succeeded", "parked")
            self._enter(Mode.PASSIVE)
        elif running and running.duration is not None and elapsed >= running.duration:
            self.finish(*(("succeeded", "") if upright else ("failed", NOT_UP)))
            self._react(Reaction.BALANCE)
            return self._behaviors.get(running.successor or "") if upright else None
        return None

    def finish(self, state: str, reason: str, ended_by: EndedBy = EndedBy.ITSELF) -> None:
        """End the running behavior, if there is one, and queue its last status."""
        if behavior := self.running or self._stopping:
            self._announce(behavior, state, reason, ended_by)
            self.running = self._stopping = None
            self._succeeded = (behavior, self.time) if state == "succeeded" else None

    def _asked(self, behavior: Behavior, reaction: str) -> Reaction:
        """The reaction that a behavior asks for. A robot that has left the floor is not damped."""
        is_up = behavior.entry.min_tilt and self.balancing and not self.is_lying
        spared = reaction == "damp" and is_up and self.mode == behavior.name
        return Reaction.BALANCE if spared else Reaction[reaction.upper()]

    def _hand_over(self, mode: str) -> Behavior | None:
        """Enter the mode that has waited. Returns the successor, if `set_down` was started."""
        left = self._behaviors.get(self.clock.behavior)
        self._enter(mode, risen=True)
        if left is None or self.running is None or self.running.name != Mode.SET_DOWN:
            return None
        self.finish("succeeded", "")
        return self._behaviors.get(left.successor or "")

    def _react(self, reaction: Reaction) -> None:
        """No reaction ever wakes a limp robot, or brings back one that is going down."""
        if self.mode in DAMPED_MODES or reaction == Reaction.REFUSE:
            return
        if reaction == Reaction.DAMP:
            self._enter(Mode.PASSIVE)
        elif self.parking:
            return
        elif reaction == Reaction.SETTLE:
            self._enter(Mode.PARK if self.balancing else Mode.SETTLE)
        elif not self._would_drop_its_load():
            self._enter(Mode.BALANCE if self.balancing else Mode.HOLD)
        elif not self.clock.is_paused:
            self.clock = replace(self.clock, paused=self.time)

    def _would_drop_its_load(self) -> bool:
        """At the end of its motion the robot may have walked away from the load's support."""
        owner = self.committed
        return owner is not None and owner.pauses and self.clock.direction(self.time) == 0

    def _reopen_if_paused(self) -> None:
        """A behavior that has paused still has the robot, so what ends it now is its outcome."""
        if self.clock.is_paused:
            self._stopping = self._behaviors[self.clock.behavior]

    def _has_stopping_fault(self) -> bool:
        return any(FAULTS[name].reaction > Reaction.REFUSE for name in self.faults)

    def _enter(self, mode: str, *, risen: bool = False) -> None:
        carries = self.mode == Mode.WHOLE_BODY and self.balancing
        needs_stance = mode not in (*DAMPED_MODES, Mode.SETTLE, Mode.WHOLE_BODY)
        must_rise = carries and not risen and WHOLE_BODY not in self.distrusted
        if needs_stance and (must_rise or self.committed):
            self._rising_since = self._rising_since if self.next_mode else self.time
            self.next_mode, self.clock = mode, self.clock.leaving(self.time)
            mode = self.clock.mode
        else:
            self.next_mode = None
            if mode != self.mode:
                self.clock = BehaviorClock.start(mode, self._behaviors.get(mode), self.time)
        if mode != self.mode:
            self.mode, self.since = mode, self.time
        if mode in (*DAMPED_MODES, Mode.SETTLE):
            self.balancing = False

    def _announce(self, behavior: Behavior, state: str, reason: str, ended_by: str = "") -> None:
        level = Level.ERROR if state == "failed" else Level.OK
        values = {"state": state, "reason": reason, "ended_by": ended_by, "run": str(self._runs)}
        message = f"{state}: {reason}" if reason else state
        self.news.append(Status(behavior.name, level, message, values))
