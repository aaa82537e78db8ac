"""Which foot is where: standing, shifting weight, stepping, or holding one foot up."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from atlas_control.whole_body.footing import LEFT, LIFT, RIGHT, Foothold, Legs, clamp
from atlas_control.whole_body.pendulum import Capture, Landing, Phase, Prediction, predict
from atlas_control.whole_body.swing import Swing

RAISED, LOWERED = 0.03, 0.02  # m: a goal above the first lifts a foot, until below the second
MOVED = 0.015, 0.04  # m and rad by which a goal moves before a foot does
SHIFT_TIME, BALANCE_TIME = 0.5, 1.0  # s to unload a foot: for a step, and to hold it up
SETTLE_TIME = 0.4  # s for the weight to return to the middle
CATCH_TIME = 0.15  # s on both feet after a step that caught a fall
FORESIGHT = 1.5  # a push may not be over, so the foot is chosen for one that much harder
REST_TIME = 0.6  # s of standing that are planned in detail
LOST = 0.01  # m by which the capture point is out of the feet's reach before a step is needed
TOUCHING = 0.002  # m
LANDING_FROM, LANDING_BY = 0.8, 1.3  # shares of a swing's time
STEPPING_CROUCH = 0.025  # of the base's height


class Stage(Enum):
    STAND = auto()
    SHIFT = auto()
    SWING = auto()
    HOVER = auto()


class Stride(NamedTuple):
    duration: float  # s
    apex: float  # of the base's height
    cost: float  # of landing elsewhere than planned
    reach: float  # how much further than a placed step it may go


PLACED, RECOVERY = Stride(0.5, 0.06, 10.0, 1.0), Stride(0.29, 0.05, 2.0, 1.35)
CLOSING = Stride(0.45, 0.06, 3.0, 1.35)


class Wish(NamedTuple):
    foothold: Foothold
    height: float  # m


class Gait:
    def __init__(self, legs: Legs, feet: Sequence[Foothold]) -> None:
        self._legs = legs
        self.feet = list(feet)  # where each foot last stood
        self._aimed = list(feet)  # and where it was meant to
        self.stage, self.side = Stage.STAND, RIGHT  # the foot that moves, or moved last
        self.swing: Swing | None = None
        self.pending = False  # whether a foot still has to move
        self.share = self._share_from = 0.5  # of the weight that is on the left foot
        self._goal, self._lift, self._stride = feet[RIGHT], 0.0, PLACED
        self._age, self._duration, self._shift = SETTLE_TIME, SETTLE_TIME, 0j

    @property
    def standing(self) -> bool:
        return self.stage is Stage.STAND and self._age >= self._duration and not self.pending

    @property
    def calm(self) -> bool:
        """Whether no foot is about to land, or has just done so."""
        return self.stage is Stage.HOVER or (
            self.stage is Stage.STAND and self._age > SETTLE_TIME / 2
        )

    @property
    def lifted(self) -> int | None:
        return self.side if self.swing else None

    def share_of(self, side: int) -> float:
        return self.share if side == LEFT else 1 - self.share

    @property
    def headroom(self) -> float:
        """The height of the base (m) from which the legs reach the present and next footholds."""
        legs, height = self._legs, self._legs.height_over(*self.feet)
        if self.stage is Stage.STAND:
            return height
        return (
            min(height, legs.height_over(*self._landed(self._shift)))
            - STEPPING_CROUCH * legs.height
        )

    def step(
        self,
        elapsed: float,
        wishes: Sequence[Wish | None],
        capture: Capture,
        rest: tuple[float, complex],
        sole_height: float,
    ) -> Prediction:
        """`rest` is the share and offset at which to stand; `sole_height` is the moving foot's."""
        self._age += elapsed
        self._advance(wishes, sole_height)
        prediction = self._predict(capture, rest)
        if prediction.miss > LOST and self.stage is not Stage.SWING:
            self._recover(capture.point)
            prediction = self._predict(capture, rest)
        self.share, self._shift = prediction.share, prediction.shift
        if self.swing and self.stage is Stage.HOVER:
            self.swing.hover(self._goal, self._lift, elapsed)
        elif self.swing:
            apex = max(self._stride.apex * self._legs.height, self._lift / 2)
            goal = self._landed(self._shift)[self.side]
            self.swing.land(goal, apex, self._age, self._duration, elapsed)
        return prediction

    def reachable(self, side: int, wish: Wish) -> Wish:
        foothold = self._legs.nearest(side, wish.foothold, self.feet[1 - side])
        return Wish(foothold, min(max(wish.height, 0.0), LIFT * self._legs.height))

    def _advance(self, wishes: Sequence[Wish | None], sole_height: float) -> None:
        wish, over = wishes[self.side], self._age >= self._duration
        if self.stage is Stage.STAND:
            self._choose_foot(wishes)
        elif self.stage is Stage.SHIFT and over:
            self.swing = Swing(self.feet[self.side])
            self._enter(Stage.HOVER if self._lift else Stage.SWING, self._stride.duration)
        elif self.stage is Stage.HOVER:
            if wish:
                self._goal = self.reachable(self.side, wish).foothold
            if wish and wish.height > LOWERED:
                self._lift = self.reachable(self.side, wish).height
            else:
                self._enter(Stage.SWING, PLACED.duration + self._lift)
        elif self.stage is Stage.SWING:
            progress = self._age / self._duration
            if progress > (LANDING_FROM if sole_height < TOUCHING else LANDING_BY):
                self.feet = self._landed(self._shift)
                self._aimed[self.side], self.swing = self.feet[self.side], None
                self._enter(Stage.STAND, SETTLE_TIME)
                if self._stride is RECOVERY:
                    self._close_up()

    def _close_up(self) -> None:
        """The foot that caught a fall takes the weight, and the other one comes beside it."""
        self.share, self.side = float(self.side == LEFT), 1 - self.side
        self._goal, self._stride = self._legs.beside(self.side, self.feet[1 - self.side]), CLOSING
        self._enter(Stage.SHIFT, CATCH_TIME)

    def _choose_foot(self, wishes: Sequence[Wish | None]) -> None:
        """The feet take turns. After a push, the robot comes to rest before it steps back."""
        self.pending = False
        for side in (1 - self.side, self.side):
            if (wish := wishes[side]) is None:
                continue
            goal, height = self.reachable(side, wish)
            if height > RAISED or not goal.is_near(self._aimed[side], *MOVED):
                self.pending = True
                if self._age > self._duration * (0.5 if self._stride is PLACED else 2.0):
                    self.side, self._goal, self._stride = side, goal, PLACED
                    self._lift = height if height > RAISED else 0.0
                    self._enter(Stage.SHIFT, BALANCE_TIME if self._lift else SHIFT_TIME)
                return

    def _recover(self, capture: complex) -> None:
        """Give up the shift for a placed step. If that is not enough, step to catch the fall."""
        if self.stage is Stage.SHIFT and self._stride is PLACED:
            self._stride = RECOVERY
            self._enter(Stage.STAND, SETTLE_TIME)
            return
        if self.stage is Stage.STAND:
            self.side = self._catching_foot(capture)
        self._goal = self._legs.beside(self.side, self.feet[1 - self.side])
        self._stride, self._lift = RECOVERY, 0.0
        self._enter(Stage.SWING, RECOVERY.duration)
        self.swing = self.swing or Swing(self.feet[self.side])

    def _catching_foot(self, capture: complex) -> int:
        """The one further from the fall, unless it would have to cross the other."""
        near = min((LEFT, RIGHT), key=lambda side: abs(capture - self.feet[side].place))
        stance, middle = self.feet[near], (self.feet[LEFT].place + self.feet[RIGHT].place) / 2
        beyond = (middle + FORESIGHT * (capture - middle) - stance.place) / stance.ahead
        outwards = beyond.imag if near == LEFT else -beyond.imag
        return near if outwards > self._legs.half_size.imag else 1 - near

    def _predict(self, capture: Capture, rest: tuple[float, complex]) -> Prediction:
        legs, feet, remaining = self._legs, self.feet, max(self._duration - self._age, 0.01)
        progress, phases, landing = min(self._age / self._duration, 1.0), [], None
        goal, offset = rest if self.stage is Stage.STAND else (float(self.side == RIGHT), 0j)
        share = self._share_from + (goal - self._share_from) * progress
        if self.stage is Stage.STAND:
            duration = remaining if progress < 1 else REST_TIME
            phases.append(Phase(duration, feet, (share, goal), True, offset))
            if progress < 1:
                phases.append(Phase(REST_TIME, feet, (goal, goal), True, offset))
            phases.append(Phase(0.0, feet, (goal, goal), True, offset))
            return predict(capture, legs.half_size, phases)
        if self.stage is Stage.SHIFT:
            phases.append(Phase(remaining, feet, (share, goal), True))
        if self._lift and self.stage is not Stage.SWING:
            phases += [Phase(time, feet, (goal, goal), False) for time in (REST_TIME, 0.0)]
        else:
            duration = remaining if self.stage is Stage.SWING else self._stride.duration
            phases.append(Phase(duration, feet, (goal, goal), False))
            landing, landed = self._landing(len(phases)), self._landed(0j)
            if self._stride is not RECOVERY:
                phases.append(Phase(SETTLE_TIME, landed, (goal, 0.5), True))
            else:  # the new foot takes the weight at once
                phases.append(Phase(REST_TIME, landed, (1 - goal, 1 - goal), True))
            phases.append(Phase(0.0, landed, (0.5, 0.5), True))
        return predict(capture, legs.half_size, phases, landing)

    def _landing(self, phase: int) -> Landing:
        stance = self.feet[1 - self.side]
        lowest, highest = self._legs.region(
            self.side, self._goal.yaw - stance.yaw, self._stride.reach
        )
        planned = (self._goal.place - stance.place) / stance.ahead
        lowest, highest = lowest - planned, highest - planned
        if self.stage is Stage.SHIFT and self._stride is PLACED:
            lowest = highest = 0j
        elif self._age > LANDING_FROM * self._duration:  # too late to change
            lowest = highest = clamp(self._shift / stance.ahead, lowest, highest)
        return Landing(self.side, phase, stance.ahead, lowest, highest, self._stride.cost)

    def _landed(self, shift: complex) -> list[Foothold]:
        feet = list(self.feet)
        feet[self.side] = Foothold(self._goal.place + shift, self._goal.yaw)
        return feet

    def _enter(self, stage: Stage, duration: float) -> None:
        self.stage, self._age, self._duration, self._share_from = stage, 0.0, duration, self.share
