"""Asking a Unitree robot's motion switcher to release its built-in controller."""

import json
import time

from atlas_core.errors import AtlasError
from atlas_core.msgs.bus import unread
from atlas_core.wire import unitree
from atlas_core.wire.link import Link
from atlas_core.wire.unitree import Request, Response

CALL_TRIES, CALL_WAIT = 25, 0.2  # s; a request is lost until DDS has matched its reader
RELEASE_TRIES, RELEASE_WAIT = 20, 0.5  # s that the controller is given to end


def release_built_in_controller(link: Link) -> None:
    """Returns only once the robot says that none runs, since two controllers would fight."""
    send, responses = link.publisher(unitree.REQUESTS), link.reader(unitree.RESPONSES)

    def call(api: int) -> Response:
        request = Request(time.monotonic_ns(), api)  # all clients hear all responses
        for _ in range(CALL_TRIES):
            send(request.encode())
            link.wait(unitree.RESPONSES, CALL_WAIT)
            for response in map(Response.decode, unread(responses)):
                if (response.id, response.api) == (request.id, api):
                    return response
        raise AtlasError(
            "the robot's motion switcher does not answer, so its built-in controller may be running"
        )

    for _ in range(RELEASE_TRIES):
        if not (running := _controller_name(call(unitree.CHECK_MODE))):
            return
        code = call(unitree.RELEASE_MODE).code
        time.sleep(RELEASE_WAIT)
    raise AtlasError(f"the robot's built-in controller '{running}' stays on (status {code})")


def _controller_name(response: Response) -> str:
    try:
        name = json.loads(response.text)["name"]
    except (ValueError, KeyError, TypeError):
        name = None
    if response.code or not isinstance(name, str):
        raise AtlasError(
            "the robot's motion switcher does not say which controller runs: "
            f"status {response.code}, {response.text!r:.80}"
        )
    return name
