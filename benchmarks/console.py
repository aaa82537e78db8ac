"""The live test stand with console, cameras and recording on: real time, and a hand's latency.

A script stands in for the headset's page, which runs on other hardware.
"""

import argparse
import asyncio
import json
import tempfile
import time
from typing import Any

import aiohttp
import numpy as np
from rig import cpu_seconds, live_stack, show

from atlas_bringup.runner import Runner
from atlas_captain.client import Client
from atlas_core.msgs import topics
from atlas_core.msgs.bus import unread
from atlas_core.msgs.types import POSITION, TORQUE, JointCommand
from atlas_core.ros.transport import RosBus
from atlas_stack.options import Options

HEADSET_PERIOD = 1 / 72  # s
STRIDE, REST = 0.05, 1.0  # m by which the hand is moved at once, and s between two moves
QUIET, WATCHED = 0.25, 0.3  # s before and after a move
SIGNAL = 6.0  # standard deviations of the quiet command


class Wearer:
    def __init__(self, socket: aiohttp.ClientWebSocketResponse[Any]) -> None:
        self._socket, self.frame, self.pictures = socket, dict[str, Any](), 0
        self.height, self.clutch = 1.2, False

    async def send(self, kind: str, **fields: object) -> None:
        if self._socket.closed:
            raise SystemExit("MISSED: the link was lost for a second; is the machine busy?")
        await self._socket.send_json({"type": kind, **fields})

    async def answer(self) -> None:
        async for message in self._socket:
            if (heard := json.loads(message.data))["type"] == "frame":
                self.pictures += bool(heard["pictures"])
                self.frame = heard
                await self.send("ack", seen=heard["time"])
            elif heard["type"] == "refusal":
                print("refused:", heard["text"])

    async def track(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            hand = {"pose": [0.3, 0.2, self.height, 1, 0, 0, 0], "clutch": self.clutch}
            if self.frame:
                head, seen = [0, 0, 1.7, 1, 0, 0, 0], self.frame["time"]
                await self.send("track", seen=seen, head=head, hands={"left_hand": hand})
            await asyncio.sleep(HEADSET_PERIOD)


async def measure(runner: Runner, client: Client, address: str, moves: int) -> None:
    bus = client.bus
    assert isinstance(bus, RosBus)
    async with (
        aiohttp.ClientSession() as session,
        session.ws_connect(f"{address}/socket") as socket,
    ):
        wearer = Wearer(socket)
        answering = asyncio.create_task(wearer.answer())
        await wearer.send("watch", cameras=True)
        while not wearer.pictures:
            await asyncio.sleep(0.1)
        await wearer.send("start", behavior="whole_body")
        await wearer.track(3.0)
        await wearer.send("calibrate")
        wearer.clutch = True
        for wearer.height in np.linspace(1.2, 1.4, 21).tolist():
            await wearer.track(0.05)
        await wearer.send("episode", action="begin", prompt="move the hand up and down")
        commands = bus.raw_reader(topics.JOINT_COMMAND, 2000)
        for wearer.clutch in (True, False, True):  # afresh, in case all that loading held the hand
            await wearer.track(1.0)

        def cpu() -> dict[str, float]:
            return {name: cpu_seconds(child.pid) for name, child in runner.children.items()}

        began, used, pictures = time.monotonic(), cpu(), wearer.pictures
        moved, raw = list[float](), list[tuple[bytes, int, int]]()
        for move in range(moves):
            wearer.height += STRIDE * (-1) ** move
            moved.append(time.time())
            await wearer.track(REST)
            raw += unread(commands, 2000)
        elapsed = time.monotonic() - began
        cores = {name: (now - used[name]) / elapsed for name, now in cpu().items()}
        pictures, last = wearer.pictures - pictures, wearer.frame
        answering.cancel()
    print("cores:", ", ".join(f"{name} {share:.2f}" for name, share in cores.items()))
    report(raw, moved)
    show("CPU of all processes", sum(cores.values()), "cores", 2)
    drawn = next(float(rate) for name, rate, *_ in last["nodes"] if name == "cameras")
    show("images drawn by each camera", drawn, "Hz", 29, at_least=True)
    show("frames with pictures at the page", pictures / elapsed, "Hz", 25, at_least=True)
    show("recorded without a gap", last["episode"]["seconds"] or 0, "s", elapsed, at_least=True)
    troubles = [*last["faults"].values(), *filter(None, [last["teleop"]["held"]])]
    show("faults and holds", len(troubles), "", 0)
    for trouble in troubles:
        print(" ", trouble)


def report(raw: list[tuple[bytes, int, int]], moved: list[float]) -> None:
    """A command has answered once it leaves the noise that it had before the move."""
    commands = [read_command(data) for data, _, _ in raw]
    sent = np.array([stamp for _, stamp, _ in raw]) / 1e9
    arm = [i for i, name in enumerate(commands[0].names) if name.startswith(("left_sh", "left_el"))]
    values = np.array([c.setpoint[[POSITION, TORQUE]][:, arm].ravel() for c in commands])
    delays = []
    for start in moved:
        quiet = values[(start - QUIET < sent) & (sent < start)]
        after = (start < sent) & (sent < start + WATCHED)
        strays = np.abs(values[after] - quiet.mean(axis=0)) > SIGNAL * quiet.std(axis=0) + 1e-4
        answered = sent[after][strays.any(axis=1)]
        delays.append(1000 * (answered[0] - start if len(answered) else WATCHED))
    first = int(np.searchsorted(sent, moved[0]))
    speed = (commands[-1].stamp - commands[first].stamp) / (sent[-1] - sent[first])
    show("simulated time over real time", speed, "", 0.99, at_least=True)
    show("hand pose to joint command, median", float(np.median(delays)), "ms", 50)
    show("hand pose to joint command, worst", max(delays), "ms", 50)


def read_command(data: bytes) -> JointCommand:
    from rclpy.serialization import deserialize_message

    from atlas_core.ros.transport import message_class

    codec = topics.JOINT_COMMAND.codec
    return codec.read(deserialize_message(data, message_class(codec.ros_type)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--moves", type=int, default=30, help="of the hand, one a second")
    moves = parser.parse_args().moves
    with tempfile.TemporaryDirectory() as folder:
        options = Options(
            "test_stand", scene="workshop", lbm="none", console="0", demonstrations=folder
        )
        with live_stack(options) as (runner, client):
            while (console := client.nodes().get("console")) is None:
                runner.tend()
            asyncio.run(measure(runner, client, console.values["address"], moves))


if __name__ == "__main__":
    main()
