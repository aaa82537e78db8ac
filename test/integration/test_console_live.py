"""The console's process and `atlas run`, over real DDS."""

import asyncio
import json

import aiohttp
from live import PATIENCE, atlas_up, eventually
from stack_checks import atlas


async def operate(address):
    """Until it has seen pictures, and its mission has ended. Then it closes its socket."""
    async with (
        aiohttp.ClientSession() as session,
        session.ws_connect(f"{address}/socket") as socket,
    ):
        mission = "steps: [do: hold, start: whole_body]"
        key = (await (await session.post(f"{address}/missions", data=mission)).json())["key"]
        await socket.send_json({"type": "watch", "cameras": True})
        async for message in socket:
            if (frame := json.loads(message.data))["type"] != "frame":
                continue
            await socket.send_json({"type": "ack", "seen": frame["time"]})
            if frame["mission"] and frame["mission"]["state"] != "running":
                return frame
            if frame["pictures"] and frame["mode"] == "hold" and not frame["mission"]:
                await socket.send_json({"type": "mission", "action": "run", "key": key})
    raise AssertionError("the console closed the socket")


def test_a_page_and_a_mission_operate_the_live_stand(tmp_path):
    with atlas_up("test_stand", "--console", "0", "--logs", "none") as (_, watcher):
        client = watcher.client
        address = eventually(lambda: client.nodes().get("console"), "it").values["address"]
        frame = asyncio.run(asyncio.wait_for(operate(address), PATIENCE))
        assert (frame["in_control"], frame["mode"]) == (True, "whole_body"), frame["mission"]
        assert {"sim", "controller", "console"} <= {row[0] for row in frame["nodes"]}
        watcher.await_mode("hold")
        eventually(lambda: client.nodes()["cameras"].message == "no subscriber", "idle cameras")

        (mission := tmp_path / "m.yaml").write_text(
            "steps: [do: hold, wait: 0.1, start: whole_body]"
        )
        result = atlas(watcher, "run", str(mission))
        assert result.returncode == 0, result.stderr
        watcher.await_mode("whole_body")
