"""Against a mock of an openpi server, on loopback."""

import threading
from contextlib import closing, contextmanager

import numpy as np
import pytest

msgpack = pytest.importorskip("msgpack")

from websockets.sync.server import serve  # noqa: E402

from atlas_core.errors import AtlasError  # noqa: E402
from atlas_policy.lbm import openpi  # noqa: E402
from atlas_policy.lbm.contract import Embodiment, Query  # noqa: E402

BODY = Embodiment(robot_type="toy", cameras=("left",), state=("a", "b"), action=("a", "b"))
QUERY = Query("wave", np.array([1.0, 2]), {"left": np.ones((4, 4, 3), np.uint8)}, np.zeros((3, 2)))


def actions(array):
    packed = {b"__ndarray__": True, b"data": array.tobytes(), b"dtype": array.dtype.str}
    return msgpack.packb({"actions": packed | {b"shape": array.shape}})


@contextmanager
def served(answer, heard=None):
    def handle(link):
        link.send(msgpack.packb({}))
        for request in link:
            if heard is not None:
                heard.append(msgpack.unpackb(request))
            if answer:
                link.send(answer)

    with serve(handle, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"ws://127.0.0.1:{server.socket.getsockname()[1]}"
        with closing(openpi.OpenPiServer(address, BODY)) as client:
            yield client


def test_its_chunk_is_faded_in_after_the_prefix():
    with served(actions(np.full((20, 2), 8, np.float32)), heard := []) as client:
        assert client.chunk(QUERY).commands[:12, 0].tolist() == [0, 0, 0, *range(1, 9), 8]
    assert heard[0]["prompt"] == "wave"
    assert np.frombuffer(heard[0]["observation/state"][b"data"], "<f4").tolist() == [1, 2]
    assert heard[0]["observation/images/left"][b"shape"] == [4, 4, 3]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (None, "no answer within"),
        ("Traceback\nKeyError: 'state'\n", "the server failed: KeyError: 'state'"),
        (b"\xc1", "no array of floats"),
        (actions(np.zeros((20, 2), int)), "no array of floats"),
        (actions(np.zeros((20, 7))), r"shape \(20, 7\), not \(steps, 2\)"),
        (actions(np.zeros((2, 2))), "too few"),
    ],
    ids=range(6),
)
def test_a_bad_answer_is_named(answer, cause, monkeypatch):
    with served(answer) as client:
        monkeypatch.setattr(openpi, "TIMEOUT", 5 if answer else 0.3)
        with pytest.raises(AtlasError, match=cause):
            client.chunk(QUERY)


@pytest.mark.parametrize("address", ["ws://127.0.0.1:80000", "ws://127.0.0.1:80x", "ws://"])
def test_a_mistyped_address_is_refused_at_once(address):
    with pytest.raises(AtlasError, match=address):
        openpi.OpenPiServer(address, BODY)
