"""The test stand as real processes, commanded from the Python client."""

import math

import mujoco
from live import atlas_up, eventually

from atlas_core.msgs import topics
from atlas_core.robot import Robot
from atlas_data.flight_log.reader import FlightLog, decode
from atlas_sim.model import joint_addresses, robot_spec

AHEAD, PALM_INWARDS = (0.4, 0.3, 1.25), (0.5, 0.5, -0.5, -0.5)


def test_one_pose_from_the_client_moves_the_hand_and_is_in_the_flight_log(tmp_path):
    model = robot_spec(Robot("test_stand")).compile()
    data = mujoco.MjData(model)

    def distance(watcher):
        state = watcher.latest(topics.JOINT_STATES)
        data.qpos[joint_addresses(model, state.names)[0]] = state.position
        mujoco.mj_kinematics(model, data)
        return math.dist(data.body("left_hand").xpos, AHEAD)

    with atlas_up("test_stand", "--logs", tmp_path) as (_, watcher):
        client = watcher.client
        watcher.await_mode("hold")
        eventually(lambda: "recorder" in client.nodes(), "the recorder")
        client.start("whole_body")
        client.place("left_hand", AHEAD, PALM_INWARDS)
        client.place("right_hand", AHEAD, frame="map")
        client.aim({"left_finger_a_base": -1.0})
        eventually(lambda: distance(watcher) < 0.005, "the hand")
        assert eventually(client.grasp, "the grasp signal") == {"left_palm": 0, "right_palm": 0}
        assert "unknown frame 'map'" in client.nodes()["controller"].values["targets/right_hand"]

    topic = topics.POSE_TARGETS["left_hand"]
    (entry,) = [entry for entry in FlightLog(tmp_path).entries() if entry.topic == topic.name]
    target = decode(topic, entry)
    assert (target.frame, *target.position, *target.orientation) == (
        "heading",
        *AHEAD,
        *PALM_INWARDS,
    )
