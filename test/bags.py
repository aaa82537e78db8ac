"""Plain bags, written by rosbags and serialised by ROS, without Atlas's recorder."""

from rosbags.rosbag2 import StoragePlugin, Writer

from atlas_data.flight_log.format import RECORDED, typestore

STORAGES = {"mcap": StoragePlugin.MCAP, "db3": StoragePlugin.SQLITE3}


def write_bag(folder, entries, storage="mcap", names=None):
    """`names` gives the bag's own name for a topic. Returns the folder."""
    connections = {}
    with Writer(folder, version=8, storage_plugin=STORAGES[storage]) as bag:
        for received, _, topic, data in entries:
            if topic not in connections:
                name, kind = (names or {}).get(topic, f"/{topic}"), RECORDED[topic].codec.ros_type
                connections[topic] = bag.add_connection(name, kind, typestore=typestore())
            bag.write(connections[topic], received, data)
    return folder
