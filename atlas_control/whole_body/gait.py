"""Which foot is where: standing, shifting weight, stepping, or holding one foot up."""

from collections.abc import Sequence
from enum import Enum, auto

from atlas_control.whole_body import strides
from atlas_control.whole_body.footing import LEFT, RAISED, RIGHT, Foothold, Legs, Wish, clamp
from atlas_control.whole_body.pendulum import Capture, Landing, Phase, Prediction, predict
from atlas_control.whole_body.strides import CATCHING, CLOSING, PLACED, SETTLE_TIME
from atlas_control.whole_body.swing import Swing

LOWERED = 0.02  # m; a raised foot comes down once its goal is below this
MOVED = 0.015, 0.04  # m and rad by which a goal moves before a foot does
LONG_STEP = 0.35  # of the base's height; a longer step, or one from a wider stance, takes longer
LOST = 0.01  # m by which the capture point is out of the feet's reach before a step is needed
TOUCHING = 0.002  # m
LANDING_FROM, LANDING_BY = 0.8, 1.3  # shares of a swing's time
STEPPING_CROUCH = 0.025  # of the base's height


class Stage(Enum):
    STAND = auto()
    SHIFT = auto()
    SWING = auto()
    HOVER = auto()


class Gait:
    def __init__(self, legs: Legs, feet: Sequence[Foothold]) -> None:
        self._legs = legs
        self.feet = list(feet)  # where each foot last stood
        self._aimed = list(feet)  # and where it was meant to
        self.stage, self.side = Stage.STAND, RIGHT  # the foot that moves, or moved last
        self.swing: Swing | None = None
        self.share = self._share_from = 0.5  # of the weight that is on the left foot
        self._pending = False  # whether a foot still has to move
        self._goal, self._lift, self._stride = feet[RIGHT], 0.0, PLACED
        self._age, self._duration, self._shift = SETTLE_TIME, SETTLE_TIME, 0j

    @property
    def standing(self) -> bool:
        return self.stage is Stage.STAND and self._age >= self._duration and not self._pending

    @property
    def calm(self) -> bool:
        """Whether no foot is about to leave the floor or to land, or has just done so."""
        settled = self.stage is Stage.STAND and self._age > SETTLE_TIME / 2
        return settled or self.stage is Stage.HOVER

    @property
    def stumbling(self) -> bool:
        return self._stride is not PLACED and not self.calm

    @property
    def lifted(self) -> int | None:
        return self.side if self.swing else None

    @property
    def headroom(self) -> float:
        """The height of the base (m) from which the legs reach the present and next footholds."""
        legs, height = self._legs, self._legs.height_over(*self.feet)
        if self.stage is Stage.STAND:
            return height
        height = min(height, legs.height_over(*self._landed(self._shift)))
        return height - STEPPING_CROUCH * legs.height

    def share_of(self, side: int) -> float:
        return self.share if side == LEFT else 1 - self.share

    def advance(
        self, elapsed: float, wishes: Sequence[Wish | None], sole_height: float, *, poised: bool
    ) -> None:
        """`sole_height` is the moving foot's (m). A step waits until the body is `poised`."""
        self._age += elapsed
        if self.stage is Stage.STAND:
            self._choose_foot(wishes, poised)
        elif self.stage is Stage.SHIFT and self._age >= self._duration:
            self.swing = Swing(self.feet[self.side])
            self._enter(Stage.HOVER if self._lift else Stage.SWING, self._swing_time())
        elif self.stage is Stage.HOVER:
            self._hover(wishes[self.side])
        elif self.stage is Stage.SWING:
            due = LANDING_FROM if sole_height < TOUCHING else LANDING_BY
            if self._age > due * self._duration:
                self._land()

    def plan(self, elapsed: float, capture: Capture, rest: tuple[float, complex]) -> Prediction:
        """`rest` is the left foot's share of the weight, and its offset, at which to stand."""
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
        return self._legs.nearest(side, wish, self.feet[1 - side])

    def _choose_foot(self, wishes: Sequence[Wish | None], poised: bool) -> None:
        """The feet take turns. After a push, the robot comes to rest before it steps back."""
        self._pending, legs = False, self._legs
        for side in (1 - self.side, self.side):
            if (wish := wishes[side]) is None:
                continue
            goal, height = self.reachable(side, wish)
            if not height and goal.is_near(self._aimed[side], *MOVED):
                continue
            self._pending = True
            if poised and self._age > self._duration * (0.5 if self._stride is PLACED else 2.0):
                wide = abs(legs.splay(*self.feet)) / (LONG_STEP * legs.height)
                if height and wide > 0.7:  # the weight cannot get over one foot from here
                    goal, height = legs.beside(side, self.feet[1 - side]), 0.0
                self.side, self._goal, self._lift, self._stride = side, goal, height, PLACED
                self._enter(Stage.SHIFT, PLACED.shift_time * (2.0 if height else max(wide, 1.0)))
            return

    def _swing_time(self) -> float:
        way = abs(self._goal.place - self.feet[self.side].place) / (LONG_STEP * self._legs.height)
        return self._stride.swing_time * (max(way, 1.0) ** 0.5 if self._stride is PLACED else 1.0)

    def _hover(self, wish: Wish | None) -> None:
        if wish and wish.height > LOWERED:
            held = Wish(wish.foothold, max(wish.height, 1.01 * RAISED))
            self._goal, self._lift = self.reachable(self.side, held)
            return
        if wish:
            self._goal = self.reachable(self.side, wish).foothold
        self._enter(Stage.SWING, self._swing_time() + self._lift)  # a second for each metre

    def _land(self) -> None:
        self.feet = self._landed(self._shift)
        self._aimed[self.side], self.swing = self.feet[self.side], None
        if self._stride is CATCHING:
            self.side, self._stride = 1 - self.side, CLOSING
            self.share = strides.share_while_lifting(self.side)
            self._goal = self._legs.beside(self.side, self.feet[1 - self.side])
            self._enter(Stage.SHIFT, CLOSING.shift_time)
        else:
            self._enter(Stage.STAND, SETTLE_TIME)

    def _recover(self, capture: complex) -> None:
        """Give up the shift for a placed step. If that is not enough, step to catch the fall."""
        if self.stage is Stage.SHIFT and self._stride is PLACED:
            self._stride = CATCHING
            self._enter(Stage.STAND, SETTLE_TIME)
            return
        if self.stage is Stage.STAND:
            self.side = self._legs.catching_foot(self.feet, capture)
        self._goal = self._legs.beside(self.side, self.feet[1 - self.side])
        self._stride, self._lift = CATCHING, 0.0
        self._enter(Stage.SWING, CATCHING.swing_time)
        self.swing = self.swing or Swing(self.feet[self.side])

    def _predict(self, capture: Capture, rest: tuple[float, complex]) -> Prediction:
        feet, side, half_size = self.feet, self.side, self._legs.half_size
        remaining, progress = max(self._duration - self._age, 0.01), self._age / self._duration
        goal, offset = (
            rest if self.stage is Stage.STAND else (strides.share_while_lifting(side), 0j)
        )
        shares = self._share_from + (goal - self._share_from) * min(progress, 1.0), goal
        if self.stage is Stage.STAND:
            phases = strides.standing(feet, remaining * (progress < 1), shares, offset)
            return predict(capture, half_size, phases)
        phases = [Phase(remaining, feet, shares, True)] if self.stage is Stage.SHIFT else []
        if self._lift and self.stage is not Stage.SWING:
            return predict(capture, half_size, phases + strides.on_one_foot(feet, side))
        time, landing = self._swing_time() if phases else remaining, self._landing(len(phases) + 1)
        phases += strides.stepping(feet, self._landed(0j), side, time, self._stride)
        return predict(capture, half_size, phases, landing)

    def _landing(self, phase: int) -> Landing:
        stance = self.feet[1 - self.side]
        region = self._legs.region(self.side, self._goal.yaw - stance.yaw, self._stride.reach)
        planned = (self._goal.place - stance.place) / stance.ahead
        lowest, highest = (corner - planned for corner in region)
        if self.stage is Stage.SHIFT and self._stride is PLACED:
            lowest = highest = 0j
        elif self.stage is Stage.SWING and self._age > LANDING_FROM * self._duration:  # too late
            lowest = highest = clamp(self._shift / stance.ahead, lowest, highest)
        return Landing(self.side, phase, stance.ahead, lowest, highest, self._stride.cost)

    def _landed(self, shift: complex) -> list[Foothold]:
        feet = list(self.feet)
        feet[self.side] = Foothold(self._goal.place + shift, self._goal.yaw)
        return feet

    def _enter(self, stage: Stage, duration: float) -> None:
        self.stage, self._age, self._duration, self._share_from = stage, 0.0, duration, self.share
