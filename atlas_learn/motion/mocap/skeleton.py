"""Finds a clip's hips, knees and other joints: by name, or else by the shape of its tree."""

import re
from collections.abc import Mapping
from itertools import combinations, pairwise

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError, unknown
from atlas_data.motion.bvh import Clip
from atlas_learn.motion.geometry import cross, length, unit

SIDES = ("left", "right")
LEG, ARM = ("hip", "knee", "ankle"), ("shoulder", "elbow", "wrist")
NEEDED = [f"{side}_{part}" for side in SIDES for part in (*LEG, *ARM)]
ROLES = [*NEEDED, "head"]
SAMPLES = 200  # frames looked at

# A joint is the highest one in its limb that fits the first pattern to fit any. Order matters, as
# "Shoulder" is the collar bone beside an "Arm", and "Leg" is the thigh beside a "Shin".
NAMES = {
    "ankle": ["ankle", "foot", "talus"],
    "knee": ["knee|shin|calf|tibia|low(er)?leg|leglow", "(?<!up)(?<!upper)leg(?!up)"],
    "hip": ["thigh|femur|up(per)?leg|legup", "leg", "hip(?!joint)"],
    "wrist": ["wrist|hand"],
    "elbow": ["elbow|forearm|radius|ulna|low(er)?arm|armlow"],
    "shoulder": ["humerus|up(per)?arm|armup|shldr", "arm", "shoulder"],
}
HELPERS = {"ik", "target", "pole", "ctrl", "rigmesh", "weapon", "prop"}

ALIKE = 0.12  # by which the lengths of a left and a right limb may differ
LONG_BONE = 0.42  # a forearm is longer than this share of the upper arm; a hand or a foot is not


class Skeleton:
    """Maps each role, such as `left_knee`, to a joint of a clip, in `roles`."""

    def __init__(self, clip: Clip, given: Mapping[str, str]) -> None:
        """`given` has the clip's joint for any of ROLES, where the guess is wrong."""
        self._clip, count = clip, len(clip.joints)
        sample = np.unique(np.linspace(0, len(clip.values) - 1, SAMPLES).astype(int))
        self._positions = clip.poses(range(count), sample)[0]
        self._lines = [clip.lineage(joint) for joint in range(count)]
        self._words = [_words(joint.name) for joint in clip.joints]
        chosen = self._chosen(given)
        self.roles, self.found_by = self._by_names(chosen), "names"
        if not self._is_human():
            lacking = [role for role in NEEDED if role not in self.roles]
            self.roles, self.found_by = self._by_shape() | chosen, "shape"
            if not self._is_human():
                what = f"no {lacking[0]}" if lacking else "limbs of unlikely proportions"
                raise AtlasError(
                    f"not a human skeleton by its shape, and its names give {what}; "
                    "name joints with --joint ROLE=NAME"
                )
        if not chosen.keys() & NEEDED:
            self._sort_sides()
        self.roles["pelvis"] = self._fork("left_hip", "right_hip")
        self.roles["chest"] = self._fork("left_shoulder", "right_shoulder")
        self._add_ends()

    def _chosen(self, given: Mapping[str, str]) -> dict[str, int]:
        names = [joint.name for joint in self._clip.joints]
        for role, name in given.items():
            if role not in ROLES:
                raise AtlasError(unknown("role", role, ROLES))
            if name not in names:
                raise AtlasError(unknown("joint", name, names))
        return {role: names.index(name) for role, name in given.items()}

    def _by_names(self, chosen: dict[str, int]) -> dict[str, int]:
        roles = dict(chosen)
        for side in SIDES:
            own = [j for j, words in enumerate(self._words) if {side, side[0]} & set(words)]
            for limb in (LEG, ARM):
                among = [j for j in own if len(self._lines[j]) > 3]
                for part in reversed(limb):
                    joint = roles.get(f"{side}_{part}", self._named(NAMES[part], among))
                    if joint is None:
                        break
                    roles[f"{side}_{part}"] = joint
                    among = [j for j in self._lines[joint][:-1] if j in own]
        return roles

    def _named(self, patterns: list[str], among: list[int]) -> int | None:
        for pattern in patterns:
            for joint in among:
                words = self._words[joint]
                text = "".join(word for word in words if word not in (*SIDES, "l", "r"))
                if re.search(pattern, text) and not HELPERS & set(words):
                    return joint
        return None

    def _by_shape(self) -> dict[str, int]:
        pairs = _limb_pairs(self._clip, self._positions)
        return {
            f"{side}_{part}": joint
            for parts, pair in zip((LEG, ARM), pairs, strict=False)
            for side, joints in zip(SIDES, pair, strict=True)
            for part, joint in zip(parts, joints, strict=True)
        }

    def _is_human(self) -> bool:
        if len({self.roles.get(role) for role in NEEDED} - {None}) < len(NEEDED):
            return False
        bones = [
            self._distance(self.roles[f"{side}_{a}"], self.roles[f"{side}_{b}"])
            for side in SIDES
            for a, b in (LEG[:2], LEG[1:], ARM[:2], ARM[1:])
        ]
        hips = self._distance(self.roles["left_hip"], self.roles["right_hip"])
        one_tree = len({self._lines[joint][0] for joint in self.roles.values()}) == 1
        return one_tree and min(*bones, 3 * hips) > 0.2 * max(bones)

    def _sort_sides(self) -> None:
        """Knees bend backwards and toes point forwards, whatever the names say."""

        def across(part: str) -> Floats:
            return unit(self._at(f"left_{part}") - self._at(f"right_{part}"))

        leftward = 0.0
        for side in SIDES:
            hip, knee, ankle = (self._at(f"{side}_{part}") for part in LEG)
            toe = self._positions[:, self._tip(self.roles[f"{side}_ankle"])]
            shin = unit(ankle - knee)
            hinges = cross(unit(knee - hip), shin) + cross(unit(toe - ankle), shin)
            leftward += float((hinges * across("hip")).sum())
        if leftward < 0:
            self.roles |= self._swapped(LEG)
        if (across("hip") * across("shoulder")).sum() < 0:
            self.roles |= self._swapped(ARM)

    def _swapped(self, limb: tuple[str, ...]) -> dict[str, int]:
        pairs = (SIDES, SIDES[::-1])
        return {f"{a}_{part}": self.roles[f"{b}_{part}"] for part in limb for a, b in pairs}

    def _add_ends(self) -> None:
        for side in SIDES:
            self.roles[f"{side}_toe"] = self._tip(self.roles[f"{side}_ankle"])
        pelvis, spine = self.roles["pelvis"], self._lines[self.roles["chest"]]
        back = self._distance(pelvis, spine[-1])
        higher = (j for j in spine if j > pelvis and self._distance(pelvis, j) > 0.3 * back)
        self.roles["waist"] = next(higher, spine[-1])
        arms = {j for side in SIDES for j in self._lines[self.roles[f"{side}_shoulder"]]}
        above = [
            j
            for j in self._clip.subtree(self.roles["chest"])
            if arms.intersection(self._lines[j]) <= set(self._lines[self.roles["chest"]])
            and not self._clip.joints[j].is_end
        ]
        furthest = max(above, key=lambda j: self._distance(pelvis, j))
        self.roles.setdefault("head", self._named(["head"], above) or furthest)

    def _tip(self, ankle: int) -> int:
        """The first joint below an ankle that is some way off, if there is one."""
        shin = self._distance(ankle, self._lines[ankle][-2])
        below = [
            j for j in self._clip.subtree(ankle) if not {"heel", *HELPERS} & set(self._words[j])
        ]
        return next((j for j in below if self._distance(ankle, j) > 0.15 * shin), ankle)

    def _fork(self, first: str, second: str) -> int:
        return max(set(self._lines[self.roles[first]]) & set(self._lines[self.roles[second]]))

    def _at(self, role: str) -> Floats:
        return self._positions[:, self.roles[role]]

    def _distance(self, a: int, b: int) -> float:
        return float(length(self._positions[:, a] - self._positions[:, b]).mean())


def _words(name: str) -> list[str]:
    """Of `mixamorig:LeftUpLeg`, `Bip01 L Thigh`, `thigh_l`, `lShin` and `lfemur` alike."""
    name = re.split("[:|]", name)[-1]
    words = [word.lower() for word in re.findall("[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]
    if words and not {*SIDES, "l", "r"} & set(words):
        joined = re.fullmatch("(left|right|l(?!eg|ow)|r(?!oot|adius|ig))(.+)", words[0])
        words[:1] = joined.groups() if joined else words[:1]
    return words


def _limb_pairs(clip: Clip, positions: Floats) -> list[list[list[int]]]:
    """The legs and then the arms, each a pair of three joints. They are the two longest pairs of
    similar branches, and the legs fork nearer the root."""
    pairs = []
    for fork in range(len(clip.joints)):
        children = [j for j in clip.subtree(fork) if clip.joints[j].parent == fork]
        if len(children) < 2:
            continue
        limbs = [_limb(clip, child, positions) for child in children]
        alike = [
            (_mismatch(positions, fork, first, second) - a, fork, [first, second])
            for (a, first), (b, second) in combinations(limbs, 2)
            if abs(a - b) < ALIKE * a
        ]
        pairs += sorted(alike)[:1]
    return [pair for *_, pair in sorted(sorted(pairs)[:2], key=lambda each: each[1])]


def _mismatch(positions: Floats, fork: int, first: list[int], second: list[int]) -> float:
    """A spine can be as long as a leg, but does not begin as far from the fork as one does."""
    starts = length(positions[:, [first[0], second[0]]] - positions[:, [fork]]).mean(0)
    return float(5 * abs(starts[0] - starts[1]))


def _limb(clip: Clip, top: int, positions: Floats) -> tuple[float, list[int]]:
    """The length and the joints of a branch's longest bone with the neighbour that it hinges on."""

    def span(a: int, b: int) -> Floats:
        return length(positions[:, a] - positions[:, b])

    joints = [j for j in clip.subtree(top) if not clip.joints[j].is_end]
    line = [j for j in max(map(clip.lineage, joints), key=len, default=[]) if j >= top]
    # Drop twist joints, and all but one of several in a place.
    for i in range(len(line) - 2, 0, -1):
        a, b, c = line[i - 1 : i + 2]
        if (span(a, b) + span(b, c) <= 1.0005 * span(a, c)).all():
            del line[i]
    bones = [0.0, *(float(span(a, b).mean()) for a, b in pairwise(line)), 0.0]
    if len(bones) < 4 or not max(bones):
        return 0.0, []
    i = bones.index(max(bones))
    if i > 1 and bones[i + 1] < min(LONG_BONE * bones[i], bones[i - 1]):
        i -= 1
    i = min(i, len(line) - 2)
    return bones[i] + bones[i + 1], line[i - 1 : i + 2]
