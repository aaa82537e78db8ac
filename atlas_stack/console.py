"""The console as a stack's options describe it."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from aiohttp import web

from atlas_captain.console.server import WebServer, is_loopback, listening, read_token, tls_from
from atlas_captain.console.settings import ConsoleSettings, EpisodeJudge
from atlas_core.msgs.bus import Bus
from atlas_core.robot import Robot
from atlas_data.flight_log.store import logs_folder
from atlas_stack.options import DEFAULT_CONSOLE, NO_LOG, Options, console_address

if TYPE_CHECKING:
    import mujoco


def console_settings(options: Options, robot: Robot) -> ConsoleSettings:
    """What the console's node needs to know of the stack."""

    def model() -> "mujoco.MjModel":
        from atlas_sim.plant import build_model
        from atlas_stack.world import scene_of

        return build_model(robot, scene_of(options), seed=options.seed)

    def judge(bus: Bus) -> EpisodeJudge:
        from atlas_stack.teleoperation_judge import TeleoperationJudge

        return TeleoperationJudge(options, robot, bus)

    return ConsoleSettings(
        robot,
        model,
        simulated=not options.driver,
        demonstrations=demonstrations_folder(options),
        missions=_path(options.missions) or logs_folder().with_name("missions"),
        logs=logs_folder("" if options.logs == NO_LOG else options.logs),
        camera_topics=options.camera_topics,
        judge=judge if options.task else None,
    )


def demonstrations_folder(options: Options) -> Path:
    """Where the console records datasets."""
    return _path(options.demonstrations) or logs_folder().with_name("demonstrations")


def open_site(
    options: Options, routes: Iterable[web.RouteDef], front: str = "console"
) -> WebServer:
    """Any address but the loopback gets a token. Only the default port gives way if it is taken."""
    host, port = console_address(options.console)
    file, certificate = _path(options.console_token), _path(options.console_certificate)
    if file is None and not is_loopback(host):
        file = logs_folder().with_name("console_token")
    token = read_token(file) if file else None
    tls = tls_from(certificate) if certificate else None
    listener = listening(host, port, or_any_port=options.console == DEFAULT_CONSOLE)
    return WebServer(listener, routes, token, tls, front)


def check_console(options: Options) -> None:
    """Refuse a console address, token or certificate that cannot be used."""
    with open_site(options, []):
        pass


def _path(option: str) -> Path | None:
    return Path(option).expanduser().absolute() if option else None
