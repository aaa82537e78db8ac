"""Every route of a running stack's console."""

from aiohttp import web

from atlas_captain.console.flight_logs import flight_log_routes
from atlas_captain.console.mission_files import mission_routes
from atlas_captain.console.node import ConsoleNode
from atlas_captain.console.review import review_routes
from atlas_captain.console.settings import ConsoleSettings
from atlas_captain.console.sockets import console_routes


def all_routes(node: ConsoleNode, settings: ConsoleSettings) -> list[web.RouteDef]:
    """Return the routes of the pages' sockets, the missions, the review and the flight logs."""
    return [
        *console_routes(node),
        *mission_routes(node.mission_files),
        *review_routes(settings.demonstrations),
        *flight_log_routes(settings.logs),
    ]
