"""Finding a skeleton's limbs without its names."""

from itertools import combinations, pairwise

from atlas_core.arrays import Floats
from atlas_data.motion.clip import Clip
from atlas_learn.motion.geometry import length

ALIKE = 0.12  # by which the lengths of a left and a right limb may differ
LONG_BONE = 0.42  # a forearm is longer than this share of the upper arm; a hand or a foot is not


def limb_pairs(clip: Clip, positions: Floats) -> list[list[list[int]]]:
    """The legs and then the arms, each a pair of three joints. They are the two longest pairs of
    like branches, and the legs part nearer the root."""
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
