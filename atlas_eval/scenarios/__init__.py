"""The scenarios of `atlas eval`. Each file holds one scenario's settings, script and judge.

To add one, write its `Trial` in a file of the same name, and give it a row here.
"""

from collections.abc import Callable

from atlas_eval.scenarios.carry import CarryTrial
from atlas_eval.scenarios.carrying import CarryingTrial
from atlas_eval.scenarios.catch import CatchTrial
from atlas_eval.scenarios.endurance import EnduranceTrial
from atlas_eval.scenarios.lbm import LbmTrial
from atlas_eval.scenarios.navigation import NavigationTrial
from atlas_eval.scenarios.one_foot import OneFootTrial
from atlas_eval.scenarios.punch_tour import PunchTourTrial
from atlas_eval.scenarios.push import PushTrial
from atlas_eval.scenarios.ramp import RampTrial
from atlas_eval.scenarios.random_commands import RandomCommandsTrial
from atlas_eval.scenarios.random_targets import RandomTargetsTrial
from atlas_eval.scenarios.reach import ReachTrial
from atlas_eval.scenarios.stairs import StairsTrial
from atlas_eval.scenarios.step import StepTrial
from atlas_eval.scenarios.throw import ThrowTrial
from atlas_eval.scenarios.tracker import TrackerTrial
from atlas_eval.scenarios.tracking import TrackingTrial
from atlas_eval.scenarios.turn_torso import TurnTorsoTrial
from atlas_eval.scenarios.walk import WalkTrial
from atlas_eval.trial import EvalRequest, Trial
from atlas_policy.library import LoadedBehavior
from atlas_sim.loads import LOADS
from atlas_stack.stack import Stack

Fits = Callable[[LoadedBehavior, EvalRequest], bool]

# `atlas eval NAME` runs the scenario of that name.
SCENARIOS: dict[str, Callable[[EvalRequest], Trial]] = {
    "carry": CarryTrial,
    "catch": CatchTrial,
    "endurance": EnduranceTrial,
    "lbm": LbmTrial,
    "navigation": NavigationTrial,
    "one_foot": OneFootTrial,
    "punch_tour": PunchTourTrial,
    "push": PushTrial,
    "random_commands": RandomCommandsTrial,
    "random_targets": RandomTargetsTrial,
    "reach": ReachTrial,
    "stairs": StairsTrial,
    "step": StepTrial,
    "throw": ThrowTrial,
    "tracker": TrackerTrial.requested,
    "turn_torso": TurnTorsoTrial,
    **dict.fromkeys(LOADS, CarryingTrial.named),  # fridge, box_hug, …
}
# Any other name, or a file, is a behavior. The first row that fits it gives its trial.
BEHAVIOR_SCENARIOS: list[tuple[Fits, Callable[[Stack, EvalRequest], Trial]]] = [
    (lambda it, _: it.behavior.load is not None, CarryingTrial),
    (lambda it, _: it.policy.contract.duration is not None, TrackingTrial.of),  # backflip, …
    (lambda it, _: it.behavior.tracks, TrackerTrial.of),
    (lambda _, request: "ramp" in dict(request.changes), RampTrial),
    (lambda *_: True, WalkTrial),  # walk, drive
]
