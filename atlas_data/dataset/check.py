"""Finding what would spoil training, in any LeRobot v3.0 dataset."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from atlas_core.arrays import Floats
from atlas_data.dataset import anomalies, layout, tables
from atlas_data.dataset.layout import ACTION, STATE, DatasetError
from atlas_data.dataset.reader import Dataset

IDLE = 1.0  # s without a movement, at the start
FROZEN, FROZEN_FRAMES = 0.2, 4  # s and frames without a change; a freeze lasts both
TIMESTAMP_TOLERANCE = 1e-4  # s, as lerobot's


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
        for key, values in columns.items():
            if len(bad := np.argwhere(~np.isfinite(values))):
                detail = f"'{dataset.vectors[key][bad[0, 1]]}' is not finite"
                findings.append(DatasetFinding("not_finite", detail, index, int(bad[0, 0]), key))
            elif key.startswith((STATE, ACTION)) and len(values) > 1:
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
    for name, read in ((layout.TASKS, tables.read_tasks), (layout.STATS, layout.read_json)):
        try:
            read(layout.existing(dataset.folder, name))
        except DatasetError as error:
            yield DatasetFinding(error.kind, str(error))
    frames, stated = sum(e.length for e in dataset.episodes), dataset.info.total_frames
    if frames != stated:
        path = dataset.folder / layout.INFO
        yield DatasetFinding(
            "damaged_file", f"{path}: counts {stated} frames, and its episodes {frames}"
        )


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
        smooth = [at for at, name in enumerate(names) if not anomalies.may_step(f"{key} {name}")]
        if found := list(anomalies.jumps(values[:, smooth])):
            frame, column, size = found[0]
            detail = f"'{names[smooth[column]]}' jumps by {size:.3g}"
            if later := len({at for at, _, _ in found}) - 1:
                detail += f"; later frames with jumps: {later}"
            yield DatasetFinding("jump", detail, index, frame, key)


def _copied_action(
    dataset: Dataset, index: int, columns: Mapping[str, Floats]
) -> Iterator[DatasetFinding]:
    if STATE not in columns or ACTION not in columns:
        return
    states = {name: at for at, name in enumerate(dataset.vectors[STATE])}
    actions = dataset.vectors[ACTION]
    by_name = [(at, states[name]) for at, name in enumerate(actions) if name in states]
    by_place = [(at, at) for at in range(min(len(actions), len(states)))]
    for pairs in filter(None, (by_name, by_place)):
        ours, theirs = np.transpose(pairs)
        copied = anomalies.copied_columns(columns[ACTION][:, ours], columns[STATE][:, theirs])
        if copied.any() and copied.mean() >= 0.5:
            detail = f"{copied.sum()} of {len(copied)} moving columns are copies of the state"
            yield DatasetFinding("action_equals_state", detail, index, feature=ACTION)
            return


def _frozen_state(
    dataset: Dataset, index: int, motion: Mapping[str, Floats]
) -> Iterator[DatasetFinding]:
    if STATE in motion and ACTION in motion:
        spans = anomalies.repeats(motion[STATE], 2 * _shortest_freeze(dataset))  # a servo lags
        spans = anomalies.while_moving(spans, [motion[ACTION]])
        yield from _frozen(index, STATE, spans, "the action changes")


def _camera(
    dataset: Dataset, index: int, camera: str, motion: Mapping[str, Floats]
) -> Iterator[DatasetFinding]:
    try:
        pictures = anomalies.thumbnails(dataset.frames(index, camera))
    except DatasetError as error:
        yield DatasetFinding(error.kind, str(error), index, error.frame, camera)
        return
    signals = [v for key, v in motion.items() if key.startswith(STATE)] or [*motion.values()]
    if signals:
        still = anomalies.freezes(pictures, _shortest_freeze(dataset))
        yield from _frozen(index, camera, anomalies.while_moving(still, signals), "the robot moves")


def _shortest_freeze(dataset: Dataset) -> int:
    return max(FROZEN_FRAMES, round(FROZEN * dataset.fps))


def _frozen(
    index: int, feature: str, spans: Sequence[range], despite: str
) -> Iterator[DatasetFinding]:
    if spans:
        detail = f"stands still for {sum(map(len, spans))} frames while {despite}"
        yield DatasetFinding("frozen_frames", detail, index, spans[0].start, feature)
