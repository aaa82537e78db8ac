"""What a Unitree robot says of its motors and its remote, as faults and warnings in words."""

from collections.abc import Sequence
from typing import Any

from atlas_core.wire.unitree import CASING

CASING_LIMIT = 85  # °C, as in unitree_sdk2's g1/common/terminations.hpp
CASING_WARNING = 75  # °C
REMOTE_TIMEOUT = 3000  # ms of zeros, as in its dds_wrapper/robots/g1/g1_sub.h
REMOTE_REST = 1000  # ms for which it must be heard untouched, before its silence means anything

# The bits of `motorstate`. The SDK names none; these are from a copy of the G1's manual.
MOTOR_ERRORS = {
    0x1: "overcurrent",
    0x4: "sustained overvoltage",
    0x10: "an overheated chip",
    0x20: "power transistors too hot or cold",
    0x80: "a casing too hot or cold",
    0x200: "an overheated winding",
    0x400: "an error of rotor encoder 1",
    0x800: "an error of rotor encoder 2",
    0x1000: "an error of the output encoder",
    0x2000: "bad calibration or boot data",
    0x4000: "an abnormal reset",
    0x8000: "that it is locked",
    0x10000: "a failed chip validation",
    0x80000000: "that it is disconnected",
}
# These pass, or leave the motor working. They are only warnings, and so is an unknown bit.
MOTOR_WARNINGS = {
    0x2: "transient overvoltage",
    0x8: "transient undervoltage",
    0x40: "an implausible transistor temperature",
    0x100: "an implausible casing temperature",
    0x20000: "calibration mode",
    0x40000: "a corrupt message",
    0x80000: "outdated firmware",
    0x40000000: "a timeout of its commands",
}
ERROR_BITS = sum(MOTOR_ERRORS)


class UnitreeHealth:
    """Judges each `LowState_`. The windings' temperatures are left to the controller."""

    def __init__(self, joints: Sequence[str], *, simulator: bool) -> None:
        """`joints` names the motors that `check` is given, in their order."""
        self._joints, self._simulator = joints, simulator
        self._remote_tick: int | None = None  # when it was last heard, once it is watched
        self._rest_tick: int | None = None  # since when it has been heard untouched

    def check(
        self, motors: Any, remote: bytes, tick: int, *, touched: bool
    ) -> tuple[dict[str, str], str]:
        """The faults with their causes, and a warning. `touched` is by a button or a stick."""
        faults, warnings, errors = {}, list[str](), list[str]()
        codes, casings = motors["motorstate"], motors["temperature"][:, CASING]
        for i in codes.nonzero()[0]:
            code = int(codes[i])
            report = f"{self._joints[i]} reports {_in_words(code)} ({code:#x})"
            (errors if code & ERROR_BITS else warnings).append(report)
        if errors:
            faults["motor_error"] = "; ".join(errors)

        if (degrees := casings[hottest := casings.argmax()]) >= CASING_WARNING:
            heat = f"the casing of {self._joints[hottest]} is at {degrees} °C"
            warnings.append(f"{heat}, and its limit is {CASING_LIMIT} °C")
            if degrees > CASING_LIMIT:
                faults["casing_overtemperature"] = heat

        heard = any(remote)
        if touched or not heard or self._rest_tick is None:
            self._rest_tick = tick
        rested = (tick - self._rest_tick) % 2**32 >= REMOTE_REST
        if self._simulator or (heard and (rested or self._remote_tick is not None)):
            self._remote_tick = tick
        if self._remote_tick is None:
            warnings.append("the remote has not been heard at rest: it may be off, and no e-stop")
        elif (tick - self._remote_tick) % 2**32 > REMOTE_TIMEOUT:
            faults["remote_lost"] = "the remote is off or out of range, so its e-stop is gone"
        return faults, "; ".join(warnings)


def _in_words(code: int) -> str:
    known = MOTOR_ERRORS | MOTOR_WARNINGS
    return " and ".join(words for bit, words in known.items() if code & bit) or "an unknown status"
