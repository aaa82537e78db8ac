"""The `metadata.yaml` that makes a run's folder a ROS 2 bag."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from mcap.records import Channel, Schema, Statistics
from ruamel.yaml import YAML

from atlas_core.files import replacing
from atlas_data.flight_log.segment import QOS_KEY, summary

BAG_INDEX = "metadata.yaml"
BAG_VERSION = 8  # Humble cannot read 9


def write_bag_index(folder: Path, segments: Iterable[Path]) -> None:
    """Write a run's `metadata.yaml`. It omits cut segments, since other tools would refuse them."""
    files, topics = [], dict[str, Any]()
    for path in segments:
        found = summary(path)
        counts = next((record for record in found if isinstance(record, Statistics)), None)
        if counts is None or not counts.message_count:
            continue
        start, end = counts.message_start_time, counts.message_end_time
        files.append((path.name, start, end, counts.message_count))
        kinds = {record.id: record.name for record in found if isinstance(record, Schema)}
        for channel in (record for record in found if isinstance(record, Channel)):
            row = topics.setdefault(
                channel.topic, _topic(channel, kinds.get(channel.schema_id, ""))
            )
            row["message_count"] += counts.channel_message_counts.get(channel.id, 0)
    if not files:
        (folder / BAG_INDEX).unlink(missing_ok=True)
        return
    names, starts, ends, sizes = zip(*files, strict=True)
    bag = {
        "version": BAG_VERSION,
        "storage_identifier": "mcap",
        **_extent(min(starts), max(ends), sum(sizes)),
        "topics_with_message_count": list(topics.values()),
        "compression_format": "",  # the chunks are compressed, not the files
        "compression_mode": "",
        "relative_file_paths": list(names),
        "files": [{"path": name, **_extent(*extent)} for name, *extent in files],
        "custom_data": {},
        "ros_distro": "",
    }
    with replacing(folder / BAG_INDEX) as scratch:
        YAML().dump({"rosbag2_bagfile_information": bag}, scratch)


def _topic(channel: Channel, kind: str) -> dict[str, Any]:
    description = {
        "name": channel.topic,
        "type": kind,
        "serialization_format": channel.message_encoding,
        QOS_KEY: channel.metadata.get(QOS_KEY, ""),
        "type_description_hash": "",
    }
    return {"topic_metadata": description, "message_count": 0}


def _extent(start: int, end: int, messages: int) -> dict[str, Any]:
    return {
        "starting_time": {"nanoseconds_since_epoch": start},
        "duration": {"nanoseconds": end - start},
        "message_count": messages,
    }
