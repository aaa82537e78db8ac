"""Infers the quantity, joint and unit of a column from its name, such as `Pos_meas1 [deg]`."""

import math
import re
import unicodedata
from dataclasses import dataclass

from atlas_core.errors import AtlasError

WORDS = {
    "time": {"time", "t", "timestamp", "stamp", "elapsed", "seconds"},
    "position": {"position", "pos", "q", "qpos", "angle", "theta"},
    "velocity": {"velocity", "vel", "dq", "qdot", "qvel", "speed", "omega"},
    "torque": {"torque", "tau", "effort"},
}
ASKED = {"target", "qdes", "setpoint", "des", "desired", "cmd", "command", "commanded", "ref"}
IDLE = {"meas", "measured", "actual", "angular", "in"}
QUANTITIES = (*WORDS, "target", "target_velocity")

ANGLES = dict.fromkeys(["rad", "radian", "radians"], 1.0) | {"mrad": 1e-3}
ANGLES |= dict.fromkeys(["deg", "degree", "degrees", "°"], math.pi / 180)
ANGLES |= dict.fromkeys(["rev", "turn", "turns"], math.tau)
SPEEDS = {name + per: size for name, size in ANGLES.items() for per in ("/s", "/sec")}
SPEEDS |= {"rads": 1.0, "degs": math.pi / 180, "rpm": math.tau / 60}
TIMES = dict.fromkeys(["s", "sec", "seconds"], 1.0) | {"ms": 1e-3, "msec": 1e-3, "ns": 1e-9}
TIMES |= dict.fromkeys(["us", "μs"], 1e-6)
TORQUES = {"nm": 1.0, "mnm": 1e-3, "ncm": 1e-2, "nmm": 1e-3}
UNITS = dict(zip(QUANTITIES, (TIMES, ANGLES, SPEEDS, TORQUES, ANGLES, SPEEDS), strict=True))
# What ° µ and · become in Excel's CSV for Macintosh or MS-DOS, and in UTF-8 with a damaged byte.
# Nothing in such a file tells it from Windows-1252.
SIGNS = str.maketrans("¡øæáú", "°°μ··", "Â")


@dataclass(frozen=True)
class ColumnName:
    """A column's heading, split into its words and its unit."""

    text: str
    words: tuple[str, ...]  # in lower case, without the unit
    unit: str

    @classmethod
    def of(cls, text: str) -> "ColumnName":
        name, unit = _normalised(text[:200]), ""
        if stated := re.fullmatch(r"(.+?)[(\[](.*)[)\]]\s*", name):
            name, unit = stated.groups()
        for gap in [] if unit else re.finditer(r"[\s_/,]+", name):
            if any(_plain(name[gap.end() :]) in units for units in UNITS.values()):
                name, unit = name[: gap.start()], name[gap.end() :]
                break
        spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name).lower()
        return cls(text, tuple(re.findall(r"[^\W\d_]+|\d+", spaced)), unit)

    @property
    def quantity(self) -> str | None:
        words = set(self.words) - IDLE
        if words and words <= WORDS["time"]:
            return "time"
        kind = next((k for k in ("torque", "velocity", "position") if words & WORDS[k]), None)
        if words & ASKED:
            return {"torque": None, "velocity": "target_velocity"}.get(kind or "", "target")
        return kind

    @property
    def joint(self) -> str:
        known = set().union(IDLE, ASKED, *(words for k, words in WORDS.items() if k != "time"))
        return "_".join(word for word in self.words if word not in known)

    def size(self, quantity: str, unit_below: str) -> float:
        """The factor from the column's unit to SI. `unit_below` is from a row of units."""
        unit, sizes = self.unit or unit_below.strip("()[]"), UNITS[quantity]
        if re.search(r"(?<![^\W_])\N{REPLACEMENT CHARACTER}", self.text):  # it was ° or µ
            raise AtlasError(f"{self.text!r}: the sign of its unit is lost; type it again")
        if _plain(unit) not in ("", *sizes):
            known = ", ".join(name for name in sizes if name.isascii())
            raise AtlasError(f"{self.text!r}: a {quantity} is not in {unit!r}, but in: {known}")
        return sizes.get(_plain(unit), 1.0)


def _normalised(text: str) -> str:
    """People type the ordinal º for a degree sign, and NFKC would make an o of it."""
    return unicodedata.normalize("NFKC", re.sub(r"(?<![^\W_])º", "°", text))


def _plain(unit: str) -> str:
    return re.sub(r"[\s_·⋅•\xd7*.-]", "", _normalised(unit).translate(SIGNS).lower())
