"""`atlas eval stairs`: up a flight of stairs, over a landing and down again, by a gait that sees.

A scripted operator holds the heading of the start by `odom`, so the robot crosses every step at the
angle of its approach. The judge reads the simulator's contacts at every tick.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np
from pydantic import Field

from atlas_core.errors import AtlasError
from atlas_core.files import Record
from atlas_core.msgs import topics
from atlas_core.rotations import heading
from atlas_eval.trial import TRIAL_PERIOD, EvalRequest, TrialFailure, TrialResult
from atlas_sim.body_plan import BodyPlan
from atlas_sim.scenes.terrain import THICKNESS, Staircase, add_stairs
from atlas_stack.lockstep import Lockstep, Watcher
from atlas_stack.preflight import preflight

# Lengths are metres, on the built-in body.
RISE, TREAD, APPROACH = (0.10, 0.18), (0.28, 0.35), 15.0  # the last in degrees, to either side
RUN_UP, RUN_OUT = (1.2, 1.8), 1.0  # before the first step, and after the last
SPEED, STEERING = 0.6, 1.5  # m/s, and rad/s for each rad off the heading
PATIENCE = 2.5  # times as long as the way takes at the commanded speed
STOPPING_TIME, AT_REST = 2.0, 0.25  # s, and m that the base may move in the last second of those
BLIND_TIME = 5.0  # s without a cloud, by the end of which the robot must be at rest


class StairsSettings(Record):
    """The `--set` keys of the stairs trial. What is left out is drawn for each trial."""

    policy: str = ""  # the file of a gait that sees
    rise: float | None = Field(default=None, gt=0, le=THICKNESS)  # m
    tread: float | None = Field(default=None, ge=0.1, le=2)  # m
    approach: float | None = Field(default=None, ge=-45, le=45)  # degrees
    steps: int = Field(default=10, ge=1, le=30)  # up, and as many down
    speed: float | None = Field(default=None, ge=0.1, le=3)  # m/s
    blinded: bool = False  # the range sensors fail halfway up, and the robot must stop by itself


class StairsTrial:
    """Sends the first gait that observes a height scan over the stairs."""

    units = {"progress": "of the way", "time": "s"}

    def __init__(self, request: EvalRequest) -> None:
        self._settings = settings = request.settings(StairsSettings)
        named = (settings.policy,) if settings.policy else ()
        self._stack = stack = preflight(replace(request.options, policy=named))
        if not stack.robot.file.range_sensors:
            raise AtlasError(f"stairs needs range_sensors, and {stack.robot.path} has none")
        loaded = stack.loaded[topics.POLICY]
        gaits = [each for each in loaded if each.policy.sees and each.behavior.balances]
        if named and not gaits:
            raise AtlasError(f"{settings.policy}: it is no gait that observes a height scan")
        if not gaits:
            raise AtlasError(
                "stairs needs a gait that observes a height scan, and none ships for this robot: "
                "train one with `atlas train stairs`, and give it as --set policy=FILE"
            )
        if stack.options.scene != "flat":
            raise AtlasError("the stairs stand on a bare floor, so they take no --scene")
        self._gait, self._size = gaits[0].behavior.name, BodyPlan(stack.robot).size
        self._speed = settings.speed or SPEED * math.sqrt(self._size)

    def run(self, seed: int, index: int, watch: Watcher | None = None) -> TrialResult:
        rng, settings = np.random.default_rng([seed, index]), self._settings
        start, rise, tread = (self._size * rng.uniform(*each) for each in (RUN_UP, RISE, TREAD))
        drawn = rng.uniform(-APPROACH, APPROACH)
        yaw = math.radians(drawn if settings.approach is None else settings.approach)
        stairs = Staircase(
            start, settings.rise or rise, settings.tread or tread, settings.steps, yaw
        )
        build = partial(add_stairs, stairs=stairs)
        run = Lockstep(self._stack, int(rng.integers(2**31)), build, mapping=True)
        run.observe(watch)
        run.add("judge", partial(_judge, run))
        finish, failure = stairs.end + self._size * RUN_OUT, None
        if settings.blinded:
            finish = stairs.start + stairs.tread * stairs.steps / 2
        try:
            run.start(self._gait)
            self._walk(run, stairs, finish)
            self._stop(run)
        except TrialFailure as error:
            sizes = f"{100 * stairs.rise:.0f} by {100 * stairs.tread:.0f} cm"
            failure = f"{error}, {stairs.whereabouts(_along(run, stairs))} ({sizes})"
        progress = min(max(_along(run, stairs) / finish, 0.0), 1.0)
        return TrialResult(failure, {"progress": progress, "time": run.time})

    def _walk(self, run: Lockstep, stairs: Staircase, finish: float) -> None:
        deadline = run.time + PATIENCE * finish / (self._speed * math.cos(stairs.yaw))
        while _along(run, stairs) < finish:
            if run.time > deadline:
                reason = run.statuses()[topics.POLICY].values.get("slowed")
                raise TrialFailure(f"was held up, since {reason}" if reason else "was too slow")
            _steer(run, self._speed, TRIAL_PERIOD)

    def _stop(self, run: Lockstep) -> None:
        speed, seconds = 0.0, STOPPING_TIME
        if self._settings.blinded:
            speed, seconds = self._speed, BLIND_TIME
            for sensor in run.robot.file.range_sensors.values():
                run.bus.filters[sensor.topic] = lambda _: None
        _steer(run, speed, seconds - 1)
        before = run.truth.base.position
        _steer(run, speed, 1)
        if math.dist(before, run.truth.base.position) > self._size * AT_REST:
            raise TrialFailure("did not stop")


def _steer(run: Lockstep, speed: float, seconds: float) -> None:
    for _ in range(round(seconds / TRIAL_PERIOD)):
        error = heading(run.bus.latest[topics.ODOMETRY.name].orientation)
        run.send_velocity(np.array([speed, 0.0, -STEERING * error if speed else 0.0]))
        run.run(TRIAL_PERIOD)
        if failed := run.failed_behavior:
            raise TrialFailure(failed.message)


def _along(run: Lockstep, stairs: Staircase) -> float:
    """How far (m) the base is from the origin, along the stairs."""
    x, y, _ = run.truth.planar_pose
    return float(x * math.cos(stairs.yaw) + y * math.sin(stairs.yaw))


def _judge(run: Lockstep) -> None:
    if fall := run.truth.fall():
        raise TrialFailure(fall)
