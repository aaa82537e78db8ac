"""Judges a lift, a carry and a landing from the load's true motion and its contacts."""

import fnmatch
import math
from itertools import product

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_core.rotations import heading, wrap
from atlas_eval.trial import TRIAL_PERIOD
from atlas_sim.ground_truth import MAX_BENT_TILT, GroundTruth
from atlas_sim.loads.file import LoadFile
from atlas_sim.loads.placed import SUPPORTS, UPRIGHT
from atlas_sim.props import PROP

GENTLE = 0.4  # m/s at most, of a corner that comes down: a drop of 8 mm
NEAR = 0.01  # m from what it lands on, within which that counts
RAISED = 0.05  # m of its centre, for a load to have left a table or a rack
STRIDE = 0.25  # m between the points of its path, so that swaying adds nothing
STANDING_TILT, STANDING_HEIGHT = 0.3, 0.85  # rad at most, and share of its first height at least
STRAINED = ("knee", "waist", "shoulder")


class BearingJudge:
    """Measures which parts of the body bear the load, by the upward forces of their contacts."""

    def __init__(self, truth: GroundTruth, file: LoadFile) -> None:
        self._truth, self._file, self._parts = truth, file, file.delivery.parts
        self._links: dict[str, set[str]] = {name: set() for name in self._parts}
        for name, part in self._parts.items():
            for pattern in part.links:
                if not (links := fnmatch.filter(truth.robot.urdf.links, pattern)):
                    raise AtlasError(f"parts: {name}: no link of the robot fits '{pattern}'")
                self._links[name].update(links)
        self._carried: list[list[tuple[float, bool]]] = []  # each part's share, and if it touches
        self._seconds = dict.fromkeys(self._parts, 0.0)

    def watch(self, *, carrying: bool) -> None:
        """Call it every `TRIAL_PERIOD` of the lift and the carry."""
        forces, weight, row = self._truth.forces_on(PROP), self._truth.weight_of(PROP), []
        for name, links in self._links.items():
            upward = [forces[link][2] for link in links & forces.keys()]
            row.append((sum(upward) / weight, bool(upward)))
            if not carrying and upward and row[-1][0] >= self._parts[name].weight:
                self._seconds[name] += TRIAL_PERIOD
        if carrying:
            self._carried.append(row)

    def metrics(self) -> dict[str, float]:
        found = {f"{n}_time": self._seconds[n] for n, part in self._parts.items() if part.seconds}
        means = np.mean(self._carried, axis=0) if self._carried else ()
        for name, (share, touching) in zip(self._parts, means, strict=False):
            if not self._parts[name].seconds:
                found |= {f"{name}_share": float(share), f"on_{name}": float(touching)}
        return found

    def verdict(self) -> str | None:
        found, load = self.metrics(), self._file.name
        for name, part in self._parts.items():
            words, share = name.replace("_", " "), found.get(f"{name}_share", 0.0)
            if part.seconds:
                if (seconds := self._seconds[name]) < part.seconds:
                    return f"the {load} rested on the {words} for only {seconds:.1f} s"
            elif part.weight and share < part.weight:
                return f"the {words} bore only {share:.0%} of the {load}"
            elif (touching := found.get(f"on_{name}", 0.0)) < part.touching:
                return f"the {load} touched the {words} for only {touching:.0%} of the carry"
        return None


class LoadJudge:
    """Judges a run by the `delivery` of a load file."""

    def __init__(self, truth: GroundTruth, file: LoadFile) -> None:
        self._truth, self._file, self._load = truth, file, truth.geom(PROP)
        self._ground = truth.geoms_of(SUPPORTS) if file.height else truth.floor
        self._corners = np.array(list(product((-1, 1), repeat=3))) * truth.half_size(PROP)
        self._bearing = BearingJudge(truth, file)
        self._standing_height, self._first = truth.base.position[2], truth.position(PROP)
        self._lifted_at: Floats | None = None
        self._passed = self._first[:2]
        self._yaw = float(heading(truth.frame_pose(PROP).orientation))
        self._has_landed = self._has_carried = False
        self.distance = self.turn = self._path = self._landing_speed = 0.0
        self._peaks = np.zeros_like(truth.drives())

    @staticmethod
    def units(file: LoadFile) -> dict[str, str]:
        """The unit of each metric."""
        units = {"distance": "m", "path": "m", "turn": "rad", "landing_speed": "m/s"}
        for name in file.delivery.parts:
            units |= {f"{name}_share": "of the weight", f"on_{name}": "of the carry"}
            units[f"{name}_time"] = "s"
        for part in STRAINED:
            units |= {f"{part}_torque": "N·m at most", f"{part}_temperature": "°C at most"}
        return units

    def watch(self, *, carrying: bool) -> str | None:
        """A failure, if there is one. Call it every `TRIAL_PERIOD`.

        While `carrying`, from the end of the lift until the command to set down, the load must be
        clear of the floor and of its supports.
        """
        truth, file, (position, orientation) = self._truth, self._file, self._truth.frame_pose(PROP)
        self._peaks = np.maximum(self._peaks, np.abs(truth.drives()))
        levers = self._corners @ truth.axes(PROP)
        heights, yaw = position[2] + levers[:, 2], float(heading(orientation))
        is_resting = truth.touches(self._load, self._ground)
        is_up = heights.min() > file.delivery.clear
        if file.height:
            is_up &= not is_resting and position[2] > self._first[2] + RAISED
        if is_up and not self._has_landed:
            self._travel(position[:2], yaw)
        elif self._lifted_at is not None:
            self._has_landed |= is_resting
            speed = self._fall_speed(levers, heights - file.height)
            self._landing_speed = max(self._landing_speed, speed)
        self._yaw, self._has_carried = yaw, self._has_carried or carrying
        if carrying or not self._has_carried:
            self._bearing.watch(carrying=carrying)
        if truth.has_fallen(MAX_BENT_TILT):
            return "the robot fell"
        if carrying and not is_up:
            return f"the {file.name} {'was not lifted' if self._lifted_at is None else 'slipped'}"
        if carrying and file.delivery.standing and self._is_low():
            return f"the robot did not stand up with the {file.name}"
        return None

    def verdict(self, *, declined: bool = False) -> str | None:
        """Returns the first condition of success that is unmet at the end of the trial.

        A load that was `declined` need go nowhere, but must be put down as well as any other.
        """
        truth, asked, load = self._truth, self._file.delivery, f"the {self._file.name}"
        place = "its support" if self._file.height else "the floor"
        undelivered = {
            f"{load} was not lifted": self._lifted_at is None,
            f"{load} went only {self.distance:.2f} m": self.distance < asked.distance,
            f"{load}'s path was only {self._path:.2f} m": self._path < asked.path,
            f"{load} turned only {abs(self.turn):.2f} rad": abs(self.turn) < asked.turn,
        }
        failures = ({} if declined else undelivered) | {
            f"{load} is not on {place}": not truth.touches(self._load, self._ground),
            f"{load} is not upright": truth.axes(PROP)[2, 2] < math.cos(UPRIGHT),
            f"{load} landed at {self._landing_speed:.2f} m/s": self._landing_speed > GENTLE,
            f"the robot still touches {load}": truth.touches(self._load, truth.robot_geoms),
            "the robot is not standing": self._is_low() or truth.tilt > STANDING_TILT,
        }
        failure = next((failure for failure, holds in failures.items() if holds), None)
        return failure if failure or declined else self._bearing.verdict()

    def metrics(self) -> dict[str, float]:
        robot, (_, torques, temperatures) = self._truth.robot, self._peaks
        found = {"distance": self.distance, "path": self._path, "turn": abs(self.turn)}
        if self._has_landed:
            found["landing_speed"] = self._landing_speed
        found |= self._bearing.metrics()
        for part in STRAINED:
            if joints := [i for i, name in enumerate(robot.joints) if part in name]:
                found[f"{part}_torque"] = float(torques[joints].max())
                found[f"{part}_temperature"] = float(temperatures[joints].max())
        return found

    def _is_low(self) -> bool:
        return bool(self._truth.base.position[2] < STANDING_HEIGHT * self._standing_height)

    def _travel(self, place: Floats, yaw: float) -> None:
        if self._lifted_at is None:
            self._lifted_at = self._passed = place
        self.distance = math.dist(place, self._lifted_at)
        self.turn += wrap(yaw - self._yaw)
        if (stride := math.dist(place, self._passed)) > STRIDE:
            self._path, self._passed = self._path + stride, place

    def _fall_speed(self, levers: Floats, heights: Floats) -> float:
        """Returns the fastest descent of a corner that is near its ground, or is about to be."""
        linear, angular = self._truth.velocity(PROP)
        falling = -(linear[2] + np.cross(angular, levers)[:, 2])
        return float(falling[heights < NEAR + 0.02 * falling].max(initial=0.0))
