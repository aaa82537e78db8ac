"""A real recorder, fed over real DDS."""

import json
import resource
import subprocess
import sys
import time
from contextlib import contextmanager

from live import atlas_up, eventually, private_namespace, watching
from rosbags.highlevel import AnyReader

from atlas_bringup.cli import main
from atlas_core.msgs import topics
from atlas_core.msgs.bus import unread
from atlas_core.msgs.types import Status
from atlas_data.flight_log import store
from atlas_data.flight_log.reader import FlightLog, decode
from atlas_stack import processes
from atlas_stack.options import Options


@contextmanager
def recorder(root, namespace):
    options = Options(logs=str(root), namespace=namespace)
    arguments = ["--ros-args", *processes.ros_arguments(processes.RECORDER, options)]
    command = [sys.executable, "-m", "atlas_bringup.node", "recorder", "--quiet", *arguments]
    # Its output goes to no file, since a limit on the size of files would apply to that too.
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def logged(path, topic):
    return [decode(topic, entry) for entry in FlightLog(path).entries([topic.name])]


def written(watcher):
    statuses = [s for s in watcher.latest(topics.DIAGNOSTICS)[1] if s.name == "recorder"]
    return sum(int(s.values["written"]) for s in statuses if s.stack == f"/{watcher.namespace}")


def test_a_killed_recorder_loses_under_a_second_and_the_next_one_mends_its_log(tmp_path):
    namespace = private_namespace()
    with watching(namespace) as watcher:
        send = watcher.bus.publisher(topics.HEIGHT_COMMAND)
        send_diagnostics = watcher.bus.publisher(topics.DIAGNOSTICS)
        watcher.bus.publisher(topics.MODE)("latched before it began")
        with recorder(tmp_path, namespace) as process:
            eventually(lambda: written(watcher), "the recorder")
            sent, until = [], time.monotonic() + 2.5
            while (now := time.monotonic()) < until:
                send(now)
                sent.append(now)
                send_diagnostics((0.0, [Status("stranger", stack=f"/{namespace}_2")]))
                time.sleep(0.01)
            process.kill()

    (folder,) = store.runs(tmp_path)
    assert FlightLog(folder).cut
    kept = logged(folder, topics.HEIGHT_COMMAND)
    assert {moment for moment in sent if kept[0] <= moment < until - 1.0} <= set(kept)
    assert kept[0] < until - 1.0 < kept[-1]
    assert logged(folder, topics.MODE) == ["latched before it began"]
    assert {s.name for _, (s,) in logged(folder, topics.DIAGNOSTICS)} == {"recorder"}

    with recorder(tmp_path, namespace):
        eventually((folder / "metadata.yaml").exists, "the mending")
    with AnyReader([folder]) as bag:
        links = [link for link in bag.connections if link.topic == f"/{namespace}/cmd_height"]
        assert [bag.deserialize(d, c.msgtype).data for c, _, d in bag.messages(links)] == kept


def test_a_full_disk_is_a_fault_until_there_is_room_again(tmp_path):
    namespace = private_namespace()
    with watching(namespace) as watcher, recorder(tmp_path, namespace) as process:
        beats = watcher.bus.reader(topics.FAULTS)

        def await_beat(faults):
            return eventually(
                lambda: next((b for b in unread(beats) if list(b.values) == faults), None), faults
            )

        assert await_beat([]).name == "recorder"
        eventually(lambda: written(watcher), "the first flush")
        _, hard = before = resource.prlimit(process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (100, hard))
        assert str(tmp_path) in await_beat(["disk_full"]).values["disk_full"]
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, before)
        await_beat([])
        process.terminate()
        assert process.wait(30) == 0
    log = FlightLog(tmp_path)
    assert (len(log.files), log.cut) == (2, log.files[:1])


def test_a_live_run_is_recorded_and_replays(tmp_path, capsys):
    with atlas_up("--logs", tmp_path) as (_, watcher):
        watcher.await_mode("hold")
        eventually(lambda: store.runs(tmp_path), "the recorder")
        watcher.follow(1.0)
        watcher.client.start("walk")
        watcher.follow(1.5, (0.3, 0.0, 0.2))
    assert "walk" in logged(tmp_path, topics.MODE)
    assert main(["log", "replay", str(tmp_path), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["agrees"], found
    assert found["compared"] > 0
