"""The sources of joint commands: which of them a mode needs, and what each may claim in it."""

from collections.abc import Collection, Mapping, Sequence

from atlas_control.arbiter import Claim
from atlas_control.catalogue import HOLD
from atlas_control.faults import WHOLE_BODY
from atlas_control.source_monitor import SourceMonitor
from atlas_control.supervisor import DAMPED_MODES, Supervisor
from atlas_control.task_space import TaskSpace
from atlas_core.arrays import Floats
from atlas_core.behavior import Behavior
from atlas_core.msgs.plant_port import MAX_GAP
from atlas_core.msgs.topics import POLICY, STANDBY
from atlas_core.msgs.types import MODES, JointState, Mode, Offer
from atlas_core.robot import Robot

FIRST_OFFER_TIME = 0.25  # s that a policy node has to answer a new mode
WITHOUT_POLICY = (*DAMPED_MODES, Mode.HOLD, Mode.JOINT_SPACE, Mode.SETTLE)


class Sources:
    """Turns the offers of policy nodes and whole-body control into claims for the arbiter."""

    def __init__(
        self,
        robot: Robot,
        behaviors: Mapping[str, Behavior],
        nodes: Sequence[str],
        supervisor: Supervisor,
        task_space: TaskSpace,
    ) -> None:
        self._behaviors, self._supervisor, self._task_space = behaviors, supervisor, task_space
        self._monitors = {name: SourceMonitor(name, robot, supervisor.fault) for name in nodes}
        self._all_groups, self._leg_groups = tuple(robot.groups), robot.groups_of(robot.leg_joints)
        self._groups = {name: tuple(b.policy_groups) for name, b in behaviors.items()}
        self._task_groups = {name: g for name, b in behaviors.items() if (g := b.whole_body_groups)}
        self._shadowed = {name for name, behavior in behaviors.items() if behavior.is_shadowed}
        self._carriers = {name for name, g in self._groups.items() if robot.is_carried_by(g)}

    def silent(self, time: float) -> list[str]:
        """The nodes that have no standing offer."""
        return [name for name, monitor in self._monitors.items() if monitor.offer(time) is None]

    def excuse(self, start: float, end: float) -> None:
        """Extend the offers over a gap in the joint states, since no node could answer in it."""
        for monitor in self._monitors.values():
            monitor.excuse(start, end)

    def offered(self, source: str, time: float) -> str | None:
        """The behavior for which a node has a standing offer, if it has one."""
        offer = self._monitors[source].offer(time) if source in self._monitors else None
        return offer.behavior if offer else None

    def takes_targets(self) -> bool:
        """Whether a behavior runs that follows task-space targets."""
        running = self._supervisor.running
        return running is not None and running.name in self._task_groups

    def take(self, source: str, offer: Offer, state: JointState, owners: Collection[str]) -> None:
        """Pass a node's offer to its monitor. `owners` are the sources that drive joints now."""
        supervisor, envelope = self._supervisor, self._behaviors.get(offer.behavior, HOLD).envelope
        needed = supervisor.mode not in WITHOUT_POLICY and source not in supervisor.distrusted
        in_control = source in owners
        self._monitors[source].take(offer, state, envelope, needed=needed, in_control=in_control)

    def claims(self, state: JointState, last: Floats | None) -> list[Claim]:
        """Return this tick's claims. The last source keeps the robot until the next one answers.

        Tells the supervisor whether anything balances the robot. `last` is the last setpoint.
        """
        offers = self._trusted_offers(state.stamp)  # first, since its faults may change the mode
        supervisor, claims = self._supervisor, list[Claim]()
        if supervisor.mode in WITHOUT_POLICY:
            self._task_space.release()
            return claims
        asked = supervisor.clock.behavior if supervisor.mode != Mode.PARK else Mode.BALANCE
        # Beneath a behavior that has the legs, an offer to balance is there for the legs alone.
        beneath = asked != Mode.BALANCE and asked in self._carriers
        balance_groups, carried = self._leg_groups if beneath else self._all_groups, False
        for name, offer in offers.items():
            standing_in = supervisor.balancing and (name == STANDBY or not self._overdue())
            if offer.behavior == asked or standing_in:
                balances = offer.behavior == Mode.BALANCE
                groups = balance_groups if balances else self._groups.get(offer.behavior, ())
                claims.append(Claim(name, offer, groups, offer.behavior in self._shadowed))
                carried |= offer.behavior in self._carriers
        if self._task_space.is_running or supervisor.mode in self._task_groups:
            self._assign_task_space(state, last, relieved=carried)
            if claim := self._task_space.claim(state):
                claims.append(claim)
            carried |= self._task_space.has_legs
        if carried:
            supervisor.balancing = True
        elif supervisor.balancing or (asked in self._carriers and self._overdue()):
            supervisor.fault("no_balance", "no policy node offers to balance")
            return []
        return claims

    def _trusted_offers(self, time: float) -> dict[str, Offer]:
        supervisor, offers = self._supervisor, dict[str, Offer]()
        for name, source in self._monitors.items():
            if name in supervisor.distrusted or supervisor.mode in WITHOUT_POLICY:
                continue
            offer = source.offer(time) or source.offer(time, self._grace(time))
            awaited = name == POLICY and supervisor.mode not in MODES
            if offer is None:
                supervisor.fault(f"{name}_lost", f"the {name} node's last offer has expired")
            elif awaited and self._overdue() and offer.behavior != supervisor.mode:
                supervisor.fault("policy_lost", f"the policy node does not run {supervisor.mode}")
            elif offer.names:
                offers[name] = offer
        own, shadow = offers.get(POLICY), offers.get(STANDBY)
        if own and shadow and own.behavior == shadow.behavior and own.behavior in self._shadowed:
            is_overdue = not self._monitors[POLICY].is_punctual(time)  # a flip cannot await expiry
            if is_overdue and shadow.stamp > own.stamp:
                del offers[POLICY]
        return offers or self._last_resort(time)

    def _grace(self, time: float) -> float:
        """How long (s) an expired offer is kept. A busy computer holds up all nodes at once."""
        supervisor = self._supervisor
        trusted = (it for name, it in self._monitors.items() if name not in supervisor.distrusted)
        is_needed = supervisor.balancing and not any(it.is_punctual(time) for it in trusted)
        return MAX_GAP if is_needed else 0.0

    def _last_resort(self, time: float) -> dict[str, Offer]:
        """Trust a node that was lost and is back, if the robot would otherwise go down."""
        supervisor, nodes = self._supervisor, self._monitors
        is_carried = self._task_space.has_legs or not supervisor.distrusted.issuperset(nodes)
        if is_carried or not supervisor.balancing:
            return {}
        for name, source in nodes.items():
            faults = [fault for fault in supervisor.faults if fault.startswith(f"{name}_")]
            offer = source.offer(time)
            if faults == [f"{name}_lost"] and offer and offer.behavior == Mode.BALANCE:
                supervisor.distrusted.discard(name)
                return {name: offer}
        return {}

    def _assign_task_space(self, state: JointState, last: Floats | None, *, relieved: bool) -> None:
        """Start or end whole-body control. It keeps the legs until a policy can take them."""
        supervisor, task_space = self._supervisor, self._task_space
        mode = supervisor.mode
        must_rise = supervisor.next_mode or not (relieved or mode == Mode.WHOLE_BODY)
        if WHOLE_BODY in supervisor.distrusted:
            task_space.release()
        elif task_space.has_legs and must_rise:
            if not self.takes_targets():
                task_space.rise(state)
        elif mode in self._task_groups:
            task_space.take(self._task_groups[mode], state, last)
        else:
            task_space.release()

    def _overdue(self) -> bool:
        return self._supervisor.time - self._supervisor.since > FIRST_OFFER_TIME
