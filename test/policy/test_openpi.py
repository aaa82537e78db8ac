"""Against a mock of an openpi server, on loopback."""

import socket
import threading
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

msgpack = pytest.importorskip("msgpack")

from websockets.sync.server import serve  # noqa: E402

from atlas_core.errors import AtlasError  # noqa: E402
from atlas_core.msgs import topics  # noqa: E402
from atlas_policy.lbm import openpi  # noqa: E402
from atlas_policy.lbm.contract import Embodiment, Query  # noqa: E402
from atlas_stack.lbm import prepare_lbm  # noqa: E402
from atlas_stack.lockstep import Lockstep  # noqa: E402
from atlas_stack.options import Options  # noqa: E402
from atlas_stack.stack import Stack  # noqa: E402

ALOHA = Path(__file__).parents[2] / "examples/policy_servers/aloha.yaml"
BODY = Embodiment(robot_type="toy", cameras=("left",), state=("a", "b"), action=("a", "b"))
QUERY = Query("wave", np.array([1.0, 2]), {"left": np.ones((4, 4, 3), np.uint8)}, np.zeros((3, 2)))


def actions(array):
    packed = {b"__ndarray__": True, b"data": array.tobytes(), b"dtype": array.dtype.str}
    return msgpack.packb({"actions": packed | {b"shape": array.shape}})


@contextmanager
def serving(*answers, heard=None):
    """The last answer is repeated, and None is silence."""

    def handle(link):
        link.send(msgpack.packb({}))
        for i, request in enumerate(link):
            if heard is not None:
                heard.append(msgpack.unpackb(request))
            if answer := answers[min(i, len(answers) - 1)]:
                link.send(answer)

    with serve(handle, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"ws://127.0.0.1:{server.socket.getsockname()[1]}"


def client(address, **changes):
    mapping = openpi.plain_mapping(address, BODY).model_copy(update=changes)
    return closing(openpi.OpenPiServer(mapping, "toy"))


def aloha(folder, address):
    (path := folder / "aloha.YAML").write_text(
        ALOHA.read_text().replace("ws://127.0.0.1:8000", address)
    )
    return str(path)


def test_its_chunk_is_faded_in_after_the_prefix():
    answer, heard = actions(np.full((20, 2), 8, np.float32)), []
    with serving(answer, heard=heard) as address, client(address) as server:
        assert server.chunk(QUERY).commands[:12, 0].tolist() == [0, 0, 0, *range(1, 9), 8]
    assert heard[0]["prompt"] == "wave"
    assert np.frombuffer(heard[0]["observation/state"][b"data"], "<f4").tolist() == [1, 2]
    assert heard[0]["observation/images/left"][b"shape"] == [4, 4, 3]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ("Traceback\nKeyError: 'state'\n", "failed: KeyError: 'state'. It was sent 2 columns"),
        (b"\xc1", "no array of floats"),
        (actions(np.zeros((20, 2), int)), "no array of floats"),
        (actions(np.zeros((20, 7))), "20 steps of 7 columns, and the robot has 2"),
        (actions(np.zeros((2, 2))), "too few"),
    ],
    ids=range(5),
)
def test_a_bad_answer_is_named(answer, cause):
    with (
        serving(answer) as address,
        client(address) as server,
        pytest.raises(AtlasError, match=cause),
    ):
        server.chunk(QUERY)


def test_only_the_first_answer_may_be_slow(monkeypatch):
    with serving(actions(np.zeros((20, 2))), None) as address, client(address, timeout=1) as server:
        server.chunk(QUERY)
        with pytest.raises(AtlasError, match="no answer within 1 s"):
            server.chunk(QUERY)
    monkeypatch.setattr(openpi, "FIRST_TIMEOUT", 0.2)
    with (
        serving(None) as address,
        client(address) as server,
        pytest.raises(AtlasError, match=r"no answer within 0\.2 s"),
    ):
        server.chunk(QUERY)


@pytest.mark.parametrize("address", ["ws://127.0.0.1:80000", "ws://127.0.0.1:80x", "ws://"])
def test_a_mistyped_address_is_refused_at_once(address):
    with pytest.raises(AtlasError, match=address):
        client(address)


@pytest.mark.parametrize(("robot", "behavior"), [("test_stand", "joint_space"), ("biped", "walk")])
def test_a_mapping_moves_the_right_joints(robot, behavior, tmp_path):
    goal, heard = np.array([0.1, -0.3, -0.8, 0.2, 0, 0, 1, 0, 0.15, -0.5, 0, 0.3, 0, 0.5]), []
    with serving(actions(np.tile(goal, (50, 1))), heard=heard) as address:
        run = Lockstep(Stack(Options(robot, lbm=aloha(tmp_path, address))))
        black = np.zeros((8, 8, 3), np.uint8)
        run.bus.filters[topics.camera("left").name] = lambda x: replace(x, rgb=lambda: black)
        run.start(behavior)
        run.send(topics.PROMPT, "wave")
        run.run(1.7)
        angles = dict(zip(run.robot.joints, run.bus.latest["joint_states"].position, strict=True))
        run.call(topics.STOP)
        run.run(0.1)
    expected = {"left_shoulder_pitch": -0.3, "left_forearm_roll": -1.37, "right_wrist_pitch": 0.3}
    expected |= {"left_finger_b_base": -1.05, "right_thumb_base": -1.6, "right_elbow": -0.5}
    assert {name: angles[name] for name in expected} == pytest.approx(expected, abs=0.05)
    assert np.frombuffer(heard[-1]["state"][b"data"], "<f4") == pytest.approx(goal, abs=0.07)
    assert heard[-1]["images"]["cam_high"][b"shape"] == [3, 224, 224]
    assert run.bus.latest[topics.PROMPT_STATUS.name].message == f"failed: {behavior} has ended"


def test_the_server_is_tried_before_the_stack_comes_up(tmp_path, caplog):
    stack = Stack(Options("test_stand"))
    for answer, cause in [
        (np.zeros((50, 15)), r"15 columns, and .*aloha\.YAML has 14"),
        (np.full((50, 14), 45.0), "is its unit mapped"),
    ]:
        with serving(actions(answer)) as address, pytest.raises(AtlasError, match=cause):
            prepare_lbm(stack, aloha(tmp_path, address))
    with socket.socket() as ours:  # bound, so that it is nobody else's, but not listening
        ours.bind(("127.0.0.1", 0))
        prepare_lbm(stack, aloha(tmp_path, f"ws://127.0.0.1:{ours.getsockname()[1]}"))
    assert "Start the server before the first prompt" in caplog.text
