"""The step plan: a state machine that stands, shifts the weight, swings a foot or holds it up.

It takes a planned step when a foot's target moves, and a recovery step when the capture point
leaves the feet's reach. Each tick it gives the coming support phases to `pendulum_mpc.py`.
"""

from collections.abc import Sequence
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from atlas_control.whole_body.footsteps import (
    LEFT,
    RAISED,
    RIGHT,
    Foothold,
    FootTarget,
    LegGeometry,
    SwingTrajectory,
    clamp,
)
from atlas_control.whole_body.pendulum_mpc import (
    CapturePoint,
    LandingBounds,
    MpcSolution,
    Support,
    solve_mpc,
)

SETTLE_TIME = 0.4  # s for the weight to return to the middle
REST_TIME = 0.6  # s of keeping still that are planned in detail

LOWERED = 0.02  # m; a raised foot comes down once its goal is below this
MOVED = 0.015, 0.04  # m and rad by which a goal moves before a foot does
LONG_STEP = 0.35  # of the base's height; a longer step, or one from a wider stance, takes longer
CAPTURE_MISS = 0.01  # m of capture point beyond the feet's reach, from which a step is needed
TOUCHING = 0.002  # m
LANDING_FROM, LANDING_BY = 0.8, 1.3  # shares of a swing's time
STEPPING_CROUCH = 0.025  # of the base's height


class StepType(NamedTuple):
    """The timing, height and freedom of one kind of step."""

    shift_time: float  # s to unload the foot
    swing_time: float  # s
    apex: float  # of the base's height
    cost: float  # of landing elsewhere than planned
    reach: float  # how much further than a planned step it may go


PLANNED = StepType(0.5, 0.5, 0.06, 10.0, 1.0)
RECOVERY = StepType(0.0, 0.29, 0.05, 2.0, 1.5)  # stops a fall
CLOSING = StepType(0.15, 0.45, 0.06, 3.0, 1.5)  # brings the other foot beside one that did


def share_while_lifting(side: int) -> float:
    """Return the left foot's share of the weight while the foot `side` is in the air."""
    return float(side == RIGHT)


class StepPhase(Enum):
    """What the feet are doing: standing, unloading one, swinging it, or holding it up."""

    STAND = auto()
    SHIFT = auto()
    SWING = auto()
    HOVER = auto()


class StepPlanner:
    """Decides which foot moves, when and where to, and plans the centre of pressure for that."""

    def __init__(self, legs: LegGeometry, feet: Sequence[Foothold]) -> None:
        self._legs, self._height_over = legs, lru_cache(maxsize=1)(legs.height_over)
        self.feet = list(feet)  # where each foot last stood
        self._aimed = list(feet)  # where each was placed, without any later slip
        self.phase, self.side = StepPhase.STAND, RIGHT  # the foot that moves, or moved last
        self.swing: SwingTrajectory | None = None
        self.share = self._share_from = 0.5  # of the weight that is on the left foot
        self._pending = False  # whether a foot still has to move
        self._goal, self._lift, self._kind = feet[RIGHT], 0.0, PLANNED
        self._age, self._duration, self._shift = SETTLE_TIME, SETTLE_TIME, 0j

    @property
    def standing(self) -> bool:
        return self.phase is StepPhase.STAND and self._age >= self._duration and not self._pending

    @property
    def settled(self) -> bool:
        """Whether no foot is about to leave the floor or to land, or has just done so."""
        stands = self.phase is StepPhase.STAND and self._age > SETTLE_TIME / 2
        return stands or self.phase is StepPhase.HOVER

    @property
    def recovering(self) -> bool:
        return self._kind is not PLANNED and not self.settled

    @property
    def raises_foot(self) -> bool:
        """Whether it holds a foot up, or shifts its weight in order to."""
        return bool(self._lift) and self.phase in (StepPhase.SHIFT, StepPhase.HOVER)

    @property
    def lifted(self) -> int | None:
        return self.side if self.swing else None

    @property
    def max_base_height(self) -> float:
        """The height of the base (m) from which the legs reach the present and next footholds."""
        legs, height = self._legs, self._height_over(*self.feet)
        if self.phase is StepPhase.STAND:
            return height
        if not self.raises_foot:
            height = min(height, legs.height_over(*self._landed(self._shift)))
        return height - STEPPING_CROUCH * legs.height

    def share_of(self, side: int) -> float:
        return self.share if side == LEFT else 1 - self.share

    def advance(
        self,
        elapsed: float,
        targets: Sequence[FootTarget | None],
        sole_height: float,
        *,
        ready: bool,
    ) -> None:
        """Go on to the next phase if it is due. A step waits until the body is `ready`.

        `sole_height` is that of the moving foot (m).
        """
        self._age += elapsed
        if self.phase is StepPhase.STAND:
            self._choose_foot(targets, ready)
        elif self.phase is StepPhase.SHIFT and self._age < self._duration:
            self._follow(targets[self.side])
        elif self.phase is StepPhase.SHIFT:
            self.swing = SwingTrajectory(self.feet[self.side])
            self._enter(StepPhase.HOVER if self._lift else StepPhase.SWING, self._swing_time())
        elif self.phase is StepPhase.HOVER:
            self._hover(targets[self.side])
        elif self.phase is StepPhase.SWING:
            due = LANDING_FROM if sole_height < TOUCHING else LANDING_BY
            if self._age > due * self._duration:
                self._land()

    def plan(
        self, elapsed: float, capture: CapturePoint, rest: tuple[float, complex]
    ) -> MpcSolution:
        """Solve the MPC, begin a recovery step if it must, and advance the swing foot.

        `rest` is the left foot's share of the weight, and its offset, at which to stand.
        """
        prediction = self._predict(capture, rest)
        if prediction.miss > CAPTURE_MISS and self.phase is not StepPhase.SWING:
            self._recover(capture.point)
            prediction = self._predict(capture, rest)
        self.share, self._shift = prediction.share, prediction.shift
        if self.swing and self.phase is StepPhase.HOVER:
            self.swing.hover(self._goal, self._lift, elapsed)
        elif self.swing:
            apex = max(self._kind.apex * self._legs.height, self._lift / 2)
            goal = self._landed(self._shift)[self.side]
            self.swing.land(goal, apex, self._age, self._duration, elapsed)
        return prediction

    def reachable(self, side: int, target: FootTarget) -> FootTarget:
        return self._legs.nearest(side, target, self.feet[1 - side])

    def _choose_foot(self, targets: Sequence[FootTarget | None], ready: bool) -> None:
        """The feet take turns. After a push, the robot comes to rest before it steps back."""
        self._pending, legs = False, self._legs
        for side in (1 - self.side, self.side):
            if (target := targets[side]) is None:
                continue
            goal, height = self.reachable(side, target)
            if not height and goal.is_near(self._aimed[side], *MOVED):
                continue
            self._pending = True
            if ready and self._age > self._duration * (0.5 if self._kind is PLANNED else 2.0):
                wide = abs(legs.splay(*self.feet)) / (LONG_STEP * legs.height)
                if height and wide > 0.7:  # the weight cannot get over one foot from here
                    goal, height = legs.beside(side, self.feet[1 - side]), 0.0
                self.side, self._goal, self._lift, self._kind = side, goal, height, PLANNED
                self._enter(
                    StepPhase.SHIFT, PLANNED.shift_time * (2.0 if height else max(wide, 1.0))
                )
            return

    def _follow(self, target: FootTarget | None) -> None:
        """A streamed target may still be on its way, so a step's goal is open until it lifts."""
        if target and self._kind is PLANNED and not self._lift:
            goal, height = self.reachable(self.side, target)
            self._goal = self._goal if height else goal

    def _swing_time(self) -> float:
        way = abs(self._goal.place - self.feet[self.side].place) / (LONG_STEP * self._legs.height)
        return self._kind.swing_time * (max(way, 1.0) ** 0.5 if self._kind is PLANNED else 1.0)

    def _hover(self, target: FootTarget | None) -> None:
        if target and target.height > LOWERED:
            held = FootTarget(target.foothold, max(target.height, 1.01 * RAISED))
            self._goal, self._lift = self.reachable(self.side, held)
            return
        if target:
            self._goal = self.reachable(self.side, target).foothold
        self._enter(StepPhase.SWING, self._swing_time() + self._lift)  # a second for each metre

    def _land(self) -> None:
        self.feet = self._landed(self._shift)
        self._aimed[self.side], self.swing = self.feet[self.side], None
        if self._kind is RECOVERY:
            self.side, self._kind = 1 - self.side, CLOSING
            self.share = share_while_lifting(self.side)
            self._goal = self._legs.beside(self.side, self.feet[1 - self.side])
            self._enter(StepPhase.SHIFT, CLOSING.shift_time)
        else:
            self._enter(StepPhase.STAND, SETTLE_TIME)

    def _recover(self, capture: complex) -> None:
        """Give up a planned step that has not left the floor. Otherwise take a recovery step."""
        if self.phase is StepPhase.SHIFT and self._kind is PLANNED:
            self._kind = RECOVERY
            self._enter(StepPhase.STAND, SETTLE_TIME)
            return
        if self.phase is StepPhase.STAND:
            self.side = self._legs.recovery_foot(self.feet, capture)
        self._goal = self._legs.beside(self.side, self.feet[1 - self.side])
        self._kind, self._lift = RECOVERY, 0.0
        self._enter(StepPhase.SWING, RECOVERY.swing_time)
        self.swing = self.swing or SwingTrajectory(self.feet[self.side])

    def _predict(self, capture: CapturePoint, rest: tuple[float, complex]) -> MpcSolution:
        feet, side, half_size = self.feet, self.side, self._legs.half_size
        remaining, progress = max(self._duration - self._age, 0.01), self._age / self._duration
        goal, offset = rest if self.phase is StepPhase.STAND else (share_while_lifting(side), 0j)
        shares = self._share_from + (goal - self._share_from) * min(progress, 1.0), goal
        shifting = [Support(remaining, feet, shares, True, offset)]
        if self.phase is StepPhase.STAND:
            phases = (shifting if progress < 1 else []) + _at_rest(feet, goal, True, offset)
            return solve_mpc(capture, half_size, phases)
        phases = shifting if self.phase is StepPhase.SHIFT else []
        if self._lift and self.phase is not StepPhase.SWING:
            return solve_mpc(capture, half_size, phases + _at_rest(feet, goal, False, offset))
        time, landing = self._swing_time() if phases else remaining, self._landing(len(phases) + 1)
        landed = self._landed(0j)
        if self._kind is RECOVERY:  # its foot first takes all the weight
            settling = Support(REST_TIME, landed, (1 - goal, 1 - goal), True)
        else:
            settling = Support(SETTLE_TIME, landed, (goal, 0.5), True)
        phases += Support(time, feet, (goal, goal), False), settling
        phases.append(Support(0.0, landed, (0.5, 0.5), True))
        return solve_mpc(capture, half_size, phases, landing)

    def _landing(self, phase: int) -> LandingBounds:
        stance = self.feet[1 - self.side]
        region = self._legs.region(self.side, self._goal.yaw - stance.yaw, self._kind.reach)
        planned = (self._goal.place - stance.place) / stance.ahead
        lowest, highest = (corner - planned for corner in region)
        if self.phase is StepPhase.SHIFT and self._kind is PLANNED:
            lowest = highest = 0j
        elif self.phase is StepPhase.SWING and self._age > LANDING_FROM * self._duration:
            # It is too late to move the foothold.
            lowest = highest = clamp(self._shift / stance.ahead, lowest, highest)
        return LandingBounds(self.side, phase, stance.ahead, lowest, highest, self._kind.cost)

    def _landed(self, shift: complex) -> list[Foothold]:
        feet = list(self.feet)
        feet[self.side] = Foothold(self._goal.place + shift, self._goal.yaw)
        return feet

    def _enter(self, phase: StepPhase, duration: float) -> None:
        self.phase, self._age, self._duration, self._share_from = phase, 0.0, duration, self.share


def _at_rest(feet: list[Foothold], share: float, both_down: bool, offset: complex) -> list[Support]:
    return [Support(time, feet, (share, share), both_down, offset) for time in (REST_TIME, 0.0)]
