"""The console's node: who has control, and what their requests do."""

import json
import math
from collections.abc import Callable
from functools import partial
from queue import SimpleQueue
from threading import Event
from typing import Any

import numpy as np

from atlas_captain.console import requests
from atlas_captain.console.clients import Page, WebClients
from atlas_captain.console.coroutine import ClientSpawner
from atlas_captain.console.demonstrations import Demonstrations, prepare_recording
from atlas_captain.console.event_log import EventLog
from atlas_captain.console.external_control import ExternalControlMonitor
from atlas_captain.console.headset import ROOM, Headset
from atlas_captain.console.mission_files import MissionFiles
from atlas_captain.console.missions import MissionRunner, mission_to, mission_to_load
from atlas_captain.console.prompter import Prompter
from atlas_captain.console.requests import PageRequest, read_request
from atlas_captain.console.service_calls import ServiceCalls
from atlas_captain.console.settings import ConsoleSettings
from atlas_captain.console.telemetry import Telemetry
from atlas_captain.link import StackLink
from atlas_captain.mission.file import Mission
from atlas_captain.navigation import Pose2D, follows_cmd_vel
from atlas_captain.teleop.teleoperator import Teleoperator
from atlas_core.errors import AtlasError, unknown
from atlas_core.msgs import topics
from atlas_core.msgs.types import Status
from atlas_core.timing import Every

STALE = 0.5  # s: a velocity or a pose that answers an older frame was held up on its way
LONGEST_STEP = 0.1  # s from one step to the next, unless it has stalled
LISTEN_PERIOD = 0.03  # s between looks at what the stack says
TAKEN_OVER = "the operator took over"
MOVING = ("reset", "start", "prompt", "go_to", "approach", "mission")  # a later e-stop voids these
SERVICES = {"stop": topics.STOP, "reset": topics.RESET, "reset_scene": topics.SIM_RESET}


class ConsoleNode:
    """Gives one page control of the robot, carries out its requests, and stops if it is lost.

    `join`, `receive`, `leave` and `estop` are for the server's thread, and the rest are not.
    """

    def __init__(self, settings: ConsoleSettings, link: StackLink, *, threads: bool = True) -> None:
        self._simulated, self.woken = settings.simulated, Event()
        self._inbox: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._calls = ServiceCalls(
            link, [topics.ESTOP, topics.STOP, topics.LINK_LOST], threads=threads
        )
        self._log = log = EventLog()
        self._telemetry = Telemetry(settings.robot, link, log, simulated=settings.simulated)
        self.clients = WebClients(settings, link, log)
        self._external = ExternalControlMonitor(link, log)
        self.mission_files = MissionFiles(settings.missions)
        spawner = ClientSpawner(link, self._calls, settings.rehearser)
        self._missions, self._prompter = MissionRunner(spawner, log), Prompter(link, spawner, log)
        self._teleop = Teleoperator(settings.robot, link)
        self._headset, self._episodes = Headset(self._teleop), Demonstrations(settings, link, log)
        self._send_velocity = link.publisher(topics.VELOCITY_COMMAND)
        self._send_height = link.publisher(topics.HEIGHT_COMMAND)
        self.operator: Page | None = None
        self._started = ""  # the behavior that a page has asked for, until it is heard of
        self._driving, self._now, self._listen_due = False, -math.inf, Every(LISTEN_PERIOD)

    def join(self, page: Page) -> None:
        prepare_recording()
        self._post(partial(self.clients.add, page))

    def receive(self, page: Page, text: str) -> None:
        try:
            request = read_request(text)
        except AtlasError as error:
            _refuse(page, error)
            return
        if request.type == "estop":
            self.estop(page.name)
        else:
            self._post(partial(self._take, page, request, self._calls.estops))

    def leave(self, page: Page) -> None:
        self._post(partial(self._disconnect, page, "the operator's page was closed"))

    def estop(self, name: str) -> None:
        """Send the e-stop at once, whatever the node is busy with. `name` has pressed it."""
        self._telemetry.estop_is_ours = True
        self._calls.estop()
        self._post(partial(self._note_estop, name.strip() or "somebody"))

    @property
    def is_busy(self) -> bool:
        """Whether it has reason to be stepped often."""
        return bool(self.clients.pages or self._teleop.trackers.live(self._now))

    def step(self, now: float) -> None:
        """Handle the waiting requests, and send what is due. `now` is monotonic."""
        self._now, stalled, telemetry = now, now - self._now - LONGEST_STEP, self._telemetry
        self._log.now = now
        self.woken.clear()
        self._teleop.listen(now)
        for _ in range(self._inbox.qsize()):
            self._inbox.get()()
        if self.operator and stalled > 0:
            self.operator.excuse(stalled)
        if self.operator and self.operator.is_lost(now):
            self._disconnect(self.operator, "the link to the operator was lost")
        self._reporting(self._teleop.step)
        if self._teleop.engaged:
            self._take_over()
        self._missions.step(now)
        for service, reply in self._calls.replies():
            telemetry.note_reply(service, reply)
        if self._listen_due(now):
            steering = self._driving or self._missions.is_running or self._prompter.is_under_way
            self._external.listen(now, explained=steering)
            if telemetry.listen(now):
                self._reporting(self._follow_behavior)
        self._prompter.step(now)
        self._episodes.step()
        self.clients.show(now, self.operator, self._view)

    def close(self) -> None:
        if self.operator:
            self._disconnect(self.operator, "the console ended")
        self._episodes.close("the console ended")
        self._calls.close()

    def status(self) -> Status:
        pages, operator = len(self.clients.pages), "yes" if self.operator else "no"
        message = f"{pages} open, {'one' if self.operator else 'none'} in control"
        return Status(
            "console", message=message, values={"pages": str(pages), "operator": operator}
        )

    def _post(self, job: Callable[[], None]) -> None:
        self._inbox.put(job)
        self.woken.set()

    def _reporting(self, job: Callable[[], None]) -> None:
        try:
            job()
        except AtlasError as error:
            self._log.tell(str(error), ok=False)

    def _note_estop(self, name: str) -> None:
        self._log.tell(f"E-STOP pressed by {name}", ok=False)
        self._prompter.forget()
        self._missions.cancel(f"{name} pressed the e-stop")

    def _follow_behavior(self) -> None:
        running, asked, self._started = self._telemetry.running, self._started, ""
        self._episodes.follow(running)
        self._teleop.follow(running)
        if running is None:  # the old behavior's end may be heard before the new one's start
            self._started = asked
        elif running.name == asked:
            self._teleop.look_at_work()

    def _take(self, page: Page, request: PageRequest, estops: int) -> None:
        overtaken = estops != self._calls.estops and request.type in MOVING
        if not page.is_open or overtaken:
            return
        try:
            if isinstance(request, requests.Ack):
                page.answered(request.seen)
                if page is self.operator:
                    self._drive(request.velocity if self._is_fresh(request.seen) else None)
            elif isinstance(request, requests.Watch):
                page.name, page.wants_cameras = request.name.strip(), request.cameras
                page.wants_scene, page.joint = request.scene, request.joint
            elif isinstance(request, requests.Track):
                if page is self.operator and self._is_fresh(request.seen):
                    self._headset.hear(request)
            elif isinstance(request, requests.MissionRequest) and request.action == "check":
                self._missions.check(self.mission_files[request.key], request.key, page)
            elif self.operator not in (None, page):
                raise AtlasError("somebody else has control; only the e-stop is yours")
            elif page.is_behind(self._now) and request.type not in ("stop", "release"):
                raise AtlasError("that took over a second to arrive, and was not done")
            else:
                if self.operator is None and request.type not in ("stop", "release"):
                    self.operator = page
                    self._log.tell(f"{page.name or 'somebody'} has control")
                if answer := self._execute(page, request):
                    self._log.tell(answer)
        except AtlasError as error:
            _refuse(page, error)

    def _execute(self, page: Page, request: PageRequest) -> str | None:
        teleop, episodes = self._teleop, self._episodes
        match request:
            case requests.Button(type="release") if self.operator:
                self._release_control("control was given up")
                return "nobody has control"
            case requests.Button(type="calibrate"):
                return teleop.calibrate()
            case requests.Button(type="reset_scene") | requests.Push() if not self._simulated:
                raise AtlasError("this is a real robot")
            case requests.Button(type=kind) if kind in SERVICES:
                self._prompter.forget()
                if kind != "reset":
                    self._missions.cancel(f"{page.name or 'somebody'} stopped it")
                self._calls.call(SERVICES[kind])
            case requests.Push(way=way):
                self._calls.call(topics.PUSHES[way])
            case requests.Start(behavior=name):
                if name not in self._telemetry.records:
                    raise AtlasError(unknown("behavior", name, self._telemetry.records))
                if self._telemetry.controller_is_away:  # it would obey once it is up, however late
                    raise AtlasError("no controller is up; try again once it is")
                self._prompter.forget()
                self._missions.cancel(TAKEN_OVER)
                self._calls.call(topics.start_service(name))
                self._started = name
            case requests.GoTo(x=x, y=y, yaw=yaw):
                self._run(mission_to(Pose2D(x, y, yaw)))
            case requests.ApproachRequest(behavior=name):
                self._run(mission_to_load(name, self._telemetry.records, self._telemetry.running))
            case requests.MissionRequest(key=key):
                self._run(self.mission_files[key], key)
            case requests.Height(metres=metres):
                self._send_height(metres)
            case requests.Prompt(text=text):
                self._prompter.give(text.strip())
                self._missions.cancel(TAKEN_OVER)
                self._hand_over()
            case requests.Follow(engaged=engaged):
                return teleop.engage_topics() if engaged else teleop.let_go()
            case requests.Drag():
                self._take_over()
                teleop.drag(request.part, request.shift, request.turn, done=request.done)
                teleop.look_at_work()
            case requests.Squeeze(hand=hand, share=share):
                teleop.squeeze(hand, share)
            case requests.LimitSpeed(speed=speed):
                teleop.limit_speed(speed)
            case requests.Look(yaw=yaw, pitch=pitch):
                teleop.look(yaw, pitch)
            case requests.EpisodeRequest(action="begin", prompt=prompt):
                teleop.look_at_work()
                return episodes.begin(prompt, page.name)
            case requests.EpisodeRequest(action="keep", outcome=outcome):
                return episodes.keep(outcome)
            case requests.EpisodeRequest():
                return episodes.discard()
        return None

    def _run(self, mission: Mission, key: str = "") -> None:
        if other := self._external.mission:
            raise AtlasError(f"mission {other.name} runs from elsewhere; stop it first")
        if self._prompter.is_under_way and not self._missions.is_running:
            raise AtlasError("the robot is busy with a prompt; stop it first")
        self._missions.run(mission, key)
        self._prompter.forget()
        self._hand_over()

    def _hand_over(self) -> None:
        self._teleop.hand_over()
        self._started = ""

    def _take_over(self) -> None:
        self._prompter.cancel()
        self._missions.cancel(TAKEN_OVER)

    def _is_fresh(self, seen: float) -> bool:
        return 0 <= self._now - seen < STALE

    def _drive(self, velocity: tuple[float, float, float] | None) -> None:
        """Publish a velocity. Nothing is sent while nobody drives, so that other nodes may."""
        if velocity is not None:
            self._missions.cancel(TAKEN_OVER)
            if (running := self._telemetry.running) and follows_cmd_vel(running):
                self._prompter.cancel()  # or the LBM would steer against the operator
        if velocity is not None or self._driving:
            self._send_velocity(np.array(velocity or (0.0, 0.0, 0.0)))
        self._driving = velocity is not None

    def _disconnect(self, page: Page, why: str) -> None:
        if page is self.operator:
            self._calls.call(topics.LINK_LOST)
            self._log.tell(f"{why}, so the robot stops", ok=False)
            self._release_control(why)
        if page in self.clients.pages:
            self.clients.pages.remove(page)
            page.close()

    def _release_control(self, why: str) -> None:
        self.operator, self._headset = None, Headset(self._teleop)
        self._missions.cancel(why)
        self._drive(None)
        self._prompter.forget()
        self._teleop.hold(why)
        self._teleop.restore_speed_limit()
        self._teleop.cut_off.clear()
        self._teleop.trackers.forget_calibration(ROOM)
        self._reporting(partial(self._episodes.close, why))

    def _view(self) -> dict[str, Any]:
        teleop, now = self._teleop, self._now
        teleoperation = {
            "parts": teleop.parts,
            "live": teleop.trackers.live(now),
            "calibrated": teleop.trackers.ready(now),
            "engaged": teleop.engaged,
            "held": teleop.held,
            "gaze": teleop.gaze(),
            "head": teleop.head(),
            "speed_limit": teleop.speed_limit.value,
            "grip": {hand: teleop.grip(hand) for hand in topics.HANDS},
            "grasp": self._telemetry.grasp(),
        }
        prompt = self._prompter.status
        return self._telemetry.view(now) | {
            "teleop": teleoperation,
            "episode": self._episodes.view(now),
            "prompt": prompt and {"text": prompt.name, **prompt.values},
            "mission": self._missions.view(),
            "outsider": self._external.view(now),
        }


def _refuse(page: Page, error: AtlasError) -> None:
    page.send(json.dumps({"type": "refusal", "text": str(error)}))
