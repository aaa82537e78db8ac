"""What the policy nodes and whole-body control may claim, in the supervisor's mode."""

from collections.abc import Collection, Mapping, Sequence

from atlas_control.arbiter import Claim
from atlas_control.catalogue import HOLD
from atlas_control.estimator import Estimator
from atlas_control.faults import WHOLE_BODY
from atlas_control.source_monitor import SourceMonitor
from atlas_control.supervisor import LIMP, Supervisor
from atlas_control.task_space import TaskSpace
from atlas_core.arrays import Floats
from atlas_core.behavior import Behavior
from atlas_core.msgs.topics import POLICY, STANDBY
from atlas_core.msgs.types import MODES, JointState, Mode, Offer
from atlas_core.robot import Robot

FIRST_OFFER_TIME = 0.25  # s that a policy node has to answer a new mode
WITHOUT_POLICY = (*LIMP, Mode.HOLD, Mode.SETTLE)


class Sources:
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
        self._carriers = {name for name, g in self._groups.items() if robot.is_carried_by(g)}

    def silent(self, time: float) -> list[str]:
        """The nodes that have no standing offer."""
        return [name for name, monitor in self._monitors.items() if monitor.offer(time) is None]

    def takes_targets(self) -> bool:
        """Whether a behavior runs that follows task-space targets."""
        running = self._supervisor.running
        return running is not None and running.name in self._task_groups

    def take(self, source: str, offer: Offer, state: JointState, owners: Collection[str]) -> None:
        """`owners` are the sources that drive some joints now."""
        supervisor, envelope = self._supervisor, self._behaviors.get(offer.behavior, HOLD).envelope
        needed = supervisor.mode not in WITHOUT_POLICY and source not in supervisor.distrusted
        in_control = source in owners
        self._monitors[source].take(offer, state, envelope, needed=needed, in_control=in_control)

    def claims(self, state: JointState, estimator: Estimator, last: Floats | None) -> list[Claim]:
        """Until the policy that was asked for answers, whatever held the robot goes on doing so.

        Tells the supervisor whether anything balances the robot. `last` is the last setpoint.
        """
        offers = self._trusted_offers(state.stamp)  # first, since its faults may change the mode
        supervisor, claims = self._supervisor, list[Claim]()
        if supervisor.mode in WITHOUT_POLICY:
            self._task_space.release()
            return claims
        asked = supervisor.mode if supervisor.mode != Mode.PARK else Mode.BALANCE
        asked = supervisor.laden.name if supervisor.laden else asked
        # Beneath a behavior that has the legs, an offer to balance is there for the legs alone.
        beneath = asked != Mode.BALANCE and asked in self._carriers
        balance_groups, carried = self._leg_groups if beneath else self._all_groups, False
        for name, offer in offers.items():
            standing_in = supervisor.balancing and (name == STANDBY or not self._overdue())
            if offer.behavior == asked or standing_in:
                balances = offer.behavior == Mode.BALANCE
                groups = balance_groups if balances else self._groups.get(offer.behavior, ())
                claims.append(Claim(name, offer, groups))
                carried |= offer.behavior in self._carriers
        if self._task_space.is_running or supervisor.mode in self._task_groups:
            self._assign_task_space(state, estimator, last, relieved=carried)
            if claim := self._task_space.claim(state, estimator):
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
            offer, awaited = source.offer(time), name == POLICY and supervisor.mode not in MODES
            if offer is None:
                supervisor.fault(f"{name}_lost", f"the {name} node's last offer has expired")
            elif awaited and self._overdue() and offer.behavior != supervisor.mode:
                supervisor.fault("policy_lost", f"the policy node does not run {supervisor.mode}")
            elif offer.names:
                offers[name] = offer
        return offers

    def _assign_task_space(
        self, state: JointState, estimator: Estimator, last: Floats | None, *, relieved: bool
    ) -> None:
        """Once it has the legs, it keeps them until a policy is there to take them."""
        supervisor, task_space = self._supervisor, self._task_space
        mode = supervisor.mode
        must_rise = supervisor.next_mode or not (relieved or mode == Mode.WHOLE_BODY)
        if WHOLE_BODY in supervisor.distrusted:
            task_space.release()
        elif task_space.has_legs and must_rise:
            if not self.takes_targets():
                task_space.rise(state)
        elif mode in self._task_groups:
            task_space.take(self._task_groups[mode], state, estimator, last)
        else:
            task_space.release()

    def _overdue(self) -> bool:
        return self._supervisor.time - self._supervisor.since > FIRST_OFFER_TIME
