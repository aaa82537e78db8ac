"""Finding what would spoil training, in any LeRobot dataset."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from atlas_core.arrays import Floats, Indices, Mask
from atlas_core.msgs.command_columns import BASE
from atlas_data.dataset import anomalies, layout, roles
from atlas_data.dataset.layout import DatasetError
from atlas_data.dataset.reader import TIMESTAMP_TOLERANCE, Dataset

IDLE = 1.0  # s without a movement, at the start
FROZEN, FROZEN_FRAMES = 0.2, 4  # s and frames without a change; a freeze lasts both


@dataclass(frozen=True)
class DatasetFinding:
    """One problem that `atlas dataset check` reports, and where it is."""

    kind: str
    detail: str
    episode: int | None = None  # None for the dataset as a whole
    frame: int | None = None  # the first that is affected
    feature: str | None = None  # a vector's or a camera's name


def check(dataset: Dataset, progress: Callable[[int], None] | None = None) -> list[DatasetFinding]:
    """Check the metadata and every episode, rejected ones too. `progress` gets the count done."""
    findings = list(_metadata(dataset))
    for episode in dataset.episodes:
        findings += check_episode(dataset, episode.index)
        if progress:
            progress(episode.index + 1)
    return findings


def skipped_checks(dataset: Dataset) -> dict[str, str]:
    """Say which kinds of finding cannot be looked for in this dataset, and why."""
    found = {
        "state": roles.states_among(dataset.vectors),
        "action": roles.actions_among(dataset.vectors),
    }
    if not (lacking := [role for role, keys in found.items() if not keys]):
        return {}
    why = f"no feature is named as the {' or the '.join(lacking)}"
    why += f", among: {', '.join(dataset.vectors)[:300]}"
    if len(lacking) == 1:
        return {"action_equals_state": why, "frozen_frames": f"of the state, since {why}"}
    return dict.fromkeys(["action_equals_state", "frozen_frames", "idle_start", "jump"], why)


def check_episode(dataset: Dataset, index: int) -> list[DatasetFinding]:
    """Check one episode. It gives at most one finding of each kind for each feature."""
    findings: list[DatasetFinding] = []
    motion: dict[str, Floats] = {}
    try:
        findings += _timing(dataset, index)
        columns = dataset.columns(index)
    except DatasetError as error:
        findings.append(DatasetFinding(error.kind, str(error), index, error.frame))
    else:
        judged = roles.states_among(columns) + roles.actions_among(columns)
        for key, values in columns.items():
            if len(bad := np.argwhere(~np.isfinite(values))):
                detail = f"'{dataset.vectors[key][bad[0, 1]]}' is not finite"
                findings.append(DatasetFinding("not_finite", detail, index, int(bad[0, 0]), key))
            elif key in judged and len(values) > 1:
                motion[key] = anomalies.continuous(values)
        findings += _idle_start(dataset, index, motion)
        findings += _jumps(dataset, index, motion)
        findings += _copied_action(dataset, index, columns)
        findings += _frozen_state(dataset, index, motion)
    for camera in dataset.cameras:
        findings += _camera(dataset, index, camera, motion)
    return findings


def _metadata(dataset: Dataset) -> Iterator[DatasetFinding]:
    if not dataset.episodes:
        return
    for read in (Dataset.tasks, _read_statistics):
        try:
            read(dataset)
        except DatasetError as error:
            yield DatasetFinding(error.kind, str(error))
    frames, stated = sum(e.length for e in dataset.episodes), dataset.info.total_frames
    if frames != stated:
        path = dataset.folder / layout.INFO
        yield DatasetFinding(
            "damaged_file", f"{path}: counts {stated} frames, and its episodes {frames}"
        )


def _read_statistics(dataset: Dataset) -> None:
    """v2.1 has statistics for each episode, but GR00T's tools write only the whole dataset's."""
    folder = dataset.folder
    has_each = (folder / layout.V2_STATS).exists() or not (folder / layout.STATS).exists()
    if dataset.info.codebase_version == "v2.1" and has_each:
        path = layout.existing(folder, layout.V2_STATS)
        if (count := sum(1 for _ in layout.json_lines(path))) < len(dataset.episodes):
            raise DatasetError(f"{path}: has {count} of {len(dataset.episodes)} episodes")
    else:
        layout.read_json(layout.existing(folder, layout.STATS))


def _timing(dataset: Dataset, index: int) -> Iterator[DatasetFinding]:
    numbers, stamps = dataset.timing(index)
    periods = np.diff(stamps, prepend=stamps[0] - 1 / dataset.fps) * dataset.fps
    steps = np.maximum(np.diff(numbers, prepend=-1), np.round(periods))
    errors = abs(stamps - np.arange(len(stamps)) / dataset.fps)
    if len(gaps := np.flatnonzero(steps > 1)):
        detail = f"frames that were skipped: {(steps[gaps] - 1).sum():.0f}"
        yield DatasetFinding("dropped_frames", detail, index, int(gaps[0]))
    elif len(off := np.flatnonzero(~(errors <= TIMESTAMP_TOLERANCE))):
        detail = f"timestamps are up to {errors.max():.4f} s off the rate of {dataset.fps:g} Hz"
        yield DatasetFinding("bad_timestamps", detail, index, int(off[0]), "timestamp")


def _idle_start(
    dataset: Dataset, index: int, motion: Mapping[str, Floats]
) -> Iterator[DatasetFinding]:
    still = min(map(anomalies.first_movement, motion.values()), default=0)
    if still >= IDLE * dataset.fps:
        detail = f"nothing moves for the first {still / dataset.fps:.1f} s"
        yield DatasetFinding("idle_start", detail, index, 0)


def _jumps(dataset: Dataset, index: int, motion: Mapping[str, Floats]) -> Iterator[DatasetFinding]:
    for key, values in motion.items():
        names = dataset.vectors[key]
        smooth = [at for at, name in enumerate(names) if not roles.may_step(key, name)]
        if found := list(anomalies.jumps(values[:, smooth])):
            frame, column, size = found[0]
            detail = f"'{names[smooth[column]]}' jumps by {size:.3g}"
            if later := len({at for at, _, _ in found}) - 1:
                detail += f"; later frames with jumps: {later}"
            yield DatasetFinding("jump", detail, index, frame, key)


def _copied_action(
    dataset: Dataset, index: int, columns: Mapping[str, Floats]
) -> Iterator[DatasetFinding]:
    """Fingers are left out: one without a sensor reports its command as its state."""
    for key in roles.actions_among(columns):
        action, names = columns[key], dataset.vectors[key]
        copied = np.zeros(len(names), bool)
        for state in roles.states_among(columns):
            for ours, theirs in _pairings(names, dataset.vectors[state]):
                copied[ours] |= anomalies.copied_columns(action[:, ours], columns[state][:, theirs])
        judged = anomalies.moving_columns(action) & ~_fingers(dataset, key)
        copies, share = (copied & judged).sum(), 0.5
        if BASE[0] in names:  # on foot, Atlas records a part that has no target as it is measured
            judged |= np.isin(names, BASE[:3]) & action.any(0)
            share = 1.0
        if copies >= max(share * judged.sum(), 1):
            detail = f"{copies} of {judged.sum()} moving columns are copies of the state"
            yield DatasetFinding("action_equals_state", detail, index, feature=key)


def _pairings(action: Sequence[str], state: Sequence[str]) -> list[Indices]:
    """The places of an action's columns and of a state's, matched by name and by place."""
    places = {name: at for at, name in enumerate(state)}
    by_name = [(at, places[name]) for at, name in enumerate(action) if name in places]
    by_place = [(at, at) for at in range(min(len(action), len(state)))]
    return [np.transpose(pairs) for pairs in (by_name, by_place) if pairs]


def _frozen_state(
    dataset: Dataset, index: int, motion: Mapping[str, Floats]
) -> Iterator[DatasetFinding]:
    """Fingers are left out: what they hold stops them."""
    states, shortest = roles.states_among(motion), 2 * _shortest_freeze(dataset)
    for state, key in product(states, roles.actions_among(motion)):
        action = motion[key][:, ~_fingers(dataset, key)]
        if action.size and (len(states) == 1 or roles.part_of(state) == roles.part_of(key)):
            spans = anomalies.repeats(motion[state], shortest)
            if spans := anomalies.unanswered(spans, action, shortest):
                yield from _frozen(index, state, spans, "the action changes")
                return


def _fingers(dataset: Dataset, key: str) -> Mask:
    return np.array([roles.is_finger(key, name) for name in dataset.vectors[key]])


def _camera(
    dataset: Dataset, index: int, camera: str, motion: Mapping[str, Floats]
) -> Iterator[DatasetFinding]:
    try:
        pictures = anomalies.thumbnails(dataset.frames(index, camera))
        yield from _video_timing(dataset, index, camera)
    except DatasetError as error:
        yield DatasetFinding(error.kind, str(error), index, error.frame, camera)
        return
    if signals := [motion[key] for key in roles.states_among(motion) or motion]:
        still = anomalies.freezes(pictures, _shortest_freeze(dataset))
        yield from _frozen(index, camera, anomalies.while_moving(still, signals), "the robot moves")


def _video_timing(dataset: Dataset, index: int, camera: str) -> Iterator[DatasetFinding]:
    """Hold the times at which lerobot looks for an episode's frames against the video's own."""
    if not (span := dataset.video_span(index, camera)):
        return
    times, length = dataset.frame_times(camera, span.path), dataset.episodes[index].length
    first = int(abs(times - span.origin).argmin())
    own = times[first : first + length]
    errors = abs(own - span.stated_origin - np.arange(len(own)) / dataset.fps)
    if len(off := np.flatnonzero(errors > TIMESTAMP_TOLERANCE)):
        detail = f"the video's frames are up to {errors.max():.4f} s from their timestamps"
        if span.origin != span.stated_origin:
            detail += f"; the episode begins at its frame {first}"
        yield DatasetFinding("bad_timestamps", detail, index, int(off[0]), camera)
    elif dataset.info.is_v2 and len(times) > length + 1:  # encoders may repeat the last frame
        detail = f"the video has {len(times)} frames, and the table {length} rows"
        yield DatasetFinding("bad_timestamps", detail, index, feature=camera)


def _shortest_freeze(dataset: Dataset) -> int:
    return max(FROZEN_FRAMES, round(FROZEN * dataset.fps))


def _frozen(
    index: int, feature: str, spans: Sequence[range], despite: str
) -> Iterator[DatasetFinding]:
    if spans:
        detail = f"stands still for {sum(map(len, spans))} frames while {despite}"
        yield DatasetFinding("frozen_frames", detail, index, spans[0].start, feature)
