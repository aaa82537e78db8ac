"""Follows the height of the ground from one foothold to the next, for the state estimator."""

# Loads are shares of the robot's weight. A swinging leg's inertia looks like up to a third.
TAKING_LOAD, HOLDING_LOAD = 0.55, 0.45  # from which a foot becomes the support, and stays it
SHARED_LOAD, TOTAL_LOAD = 0.3, 0.7  # it also stays it with the first, if all feet bear the second
LANDING_TIME = 0.1  # s for which a sole is still pressed in by its impact
MAX_TRANSFER_TIME = 0.35  # s without a support, after which the IMU alone is not trusted
LEVEL = 0.015  # m; footholds that differ by less are level, so that a floor's height does not drift
STEP, STEP_TIME = 0.07, 1.0  # m between two footholds, and s for which the robot is then on steps


class GroundTracker:
    """Measures the base's height from the supporting foot, and by the IMU between two supports."""

    def __init__(self) -> None:
        self.elevation = 0.0  # m, of the ground underfoot above that at the start
        self._support = 0
        self._height, self._drift = 0.0, 0.0  # m above that ground, and m/s of the IMU's error
        self._unsupported, self._landed = MAX_TRANSFER_TIME, 0.0  # s
        self._since_step = STEP_TIME

    @property
    def is_on_steps(self) -> bool:
        return self._since_step < STEP_TIME

    def step(
        self, elapsed: float, soles: list[float], loads: list[float], climb: float, inertial: float
    ) -> float:
        """Returns the base's height (m) above the ground underfoot.

        `soles` are the feet's heights relative to the base. `climb` is the estimated vertical
        velocity (m/s), and `inertial` the same by the IMU alone.
        """
        self._since_step += elapsed
        own, most = loads[self._support], max(loads)
        holds = own > HOLDING_LOAD or (own > SHARED_LOAD and sum(loads) > TOTAL_LOAD)
        if not self._unsupported and holds and (most == own or most < TAKING_LOAD):
            self._height, self._drift = -soles[self._support], inertial - climb
        else:
            self._unsupported += elapsed
            self._height += (inertial - self._drift) * elapsed
            self._landed = self._landed + elapsed if most > TAKING_LOAD else 0.0
            if self._landed > LANDING_TIME:
                self._land(loads.index(most), soles)
        is_lost = self._unsupported > MAX_TRANSFER_TIME
        return -min(soles) if is_lost or abs(self._height + min(soles)) < LEVEL else self._height

    def _land(self, foot: int, soles: list[float]) -> None:
        rise = self._height + soles[foot]
        if abs(rise) > LEVEL and self._unsupported <= MAX_TRANSFER_TIME:
            self.elevation += rise
            self._since_step *= abs(rise) < STEP
        self._support, self._height, self._unsupported, self._landed = foot, -soles[foot], 0.0, 0.0
