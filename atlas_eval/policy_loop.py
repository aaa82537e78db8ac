"""A policy node wired straight to the plant, to measure a policy without the controller."""

from collections import deque
from dataclasses import replace

import numpy as np

from atlas_control.state_estimator import StateEstimator
from atlas_core.arrays import Indices
from atlas_core.behavior_clock import BehaviorClock
from atlas_core.msgs import topics
from atlas_core.msgs.types import POSITION, JointState, Offer
from atlas_core.timing import Every
from atlas_policy.library import LoadedBehavior
from atlas_policy.node import PolicyNode
from atlas_sim.plant import Plant
from atlas_stack.lockstep import INFERENCE_TIME, LocalBus


class PolicyLoop:
    """Releases the plant, and applies a policy's offers to it with the delay that the stack has.

    The caller drives the `withheld` joints through `setpoint`. If the loop `feigns`, the policy is
    told that those of them that it has outputs for rest at its own targets.
    """

    def __init__(
        self, plant: Plant, loaded: LoadedBehavior, withheld: Indices, *, feigns: bool
    ) -> None:
        self._plant, robot, bus = plant, plant.robot, LocalBus()
        self._node = PolicyNode(topics.POLICY, [loaded], robot, bus)
        self._estimator = StateEstimator(robot) if loaded.policy.needs_estimate else None
        self._bus, self._offers = bus, bus.reader(topics.OFFERS[topics.POLICY])
        self.send_velocity = bus.publisher(topics.VELOCITY_COMMAND)
        self.send_height = bus.publisher(topics.HEIGHT_COMMAND)
        clock = BehaviorClock.start(loaded.behavior.name, loaded.behavior, plant.time)
        bus.publisher(topics.BEHAVIOR_CLOCK)(clock)
        bus.publisher(topics.IN_CONTROL)(topics.POLICY)
        self._driven = robot.indices(loaded.policy.joints)
        self._granted = ~np.isin(self._driven, withheld)
        self._feigned = ~self._granted & feigns
        self._targets = np.array([joint.default for joint in loaded.policy.contract.joints])
        self._in_transit = deque[Offer | None]([None] * (1 + round(INFERENCE_TIME / robot.period)))
        self._due = Every(loaded.policy.period)
        self.setpoint = plant.holding_home()
        plant.release()

    def step(self) -> None:
        """Advances the plant by one period, and the policy if it is due."""
        plant, bus, due = self._plant, self._bus, self._due(self._plant.time)
        if due or self._estimator:
            state, imu = plant.sense()
            if self._estimator and self._estimator.update(state, imu):
                bus.publisher(topics.ODOMETRY)(self._estimator.odometry())
            bus.publisher(topics.JOINT_STATES)(self._as_told(state))
            bus.publisher(topics.IMU)(imu)
            self._node.step()
        self._in_transit.append(self._offers())
        if offer := self._in_transit.popleft():
            self.setpoint[:, self._driven[self._granted]] = offer.setpoint[:, self._granted]
            self._targets = offer.setpoint[POSITION]
        plant.step(self.setpoint.copy())

    def _as_told(self, state: JointState) -> JointState:
        position, velocity = state.position.copy(), state.velocity.copy()
        joints = self._driven[self._feigned]
        position[joints], velocity[joints] = self._targets[self._feigned], 0.0
        return replace(state, position=position, velocity=velocity)
