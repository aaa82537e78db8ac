"""Finds the trial that a name stands for, and sums up the outcomes."""

import importlib
import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from atlas_core import CONFIGURATIONS
from atlas_core.errors import AtlasError, unknown
from atlas_core.msgs.topics import POLICY
from atlas_eval import scenarios as trials
from atlas_eval.scenarios.fridge import FridgeTrial
from atlas_eval.scenarios.tracking import TrackingTrial
from atlas_eval.scenarios.walk import WalkTrial
from atlas_eval.statistics import SIGNIFICANCE, sign_test, wilson_interval
from atlas_eval.trial import EvalRequest, Trial, TrialResult
from atlas_policy.library import read_record, shipped_records
from atlas_stack.options import Options
from atlas_stack.preflight import preflight
from atlas_stack.stack import Stack


def scenarios() -> dict[str, Callable[[EvalRequest], Trial]]:
    names = (module.name for module in pkgutil.iter_modules(trials.__path__))
    modules = (importlib.import_module(f"{trials.__name__}.{name}") for name in names)
    return {
        name: make for module in modules for name, make in getattr(module, "SCENARIOS", {}).items()
    }


def trial_for(request: EvalRequest) -> Trial:
    if scenario := scenarios().get(request.name):
        return scenario(request)
    path, shipped = Path(request.name), shipped_records()
    if request.name not in shipped and not path.suffix and not path.exists():
        raise AtlasError(unknown("behavior", request.name, [*shipped, *scenarios()]))
    stack = stack_for(request)
    if stack.given[0].load:
        return FridgeTrial.of(stack, request)
    plays_a_motion = stack.skills[POLICY][0].policy.contract.duration is not None
    return TrackingTrial.of(stack, request) if plays_a_motion else WalkTrial.of(stack, request)


def stack_for(request: EvalRequest) -> Stack:
    """With the behavior or file that is named as its first policy."""
    return preflight(replace(_suited(request), policy=(request.name,)))


def _suited(request: EvalRequest) -> Options:
    """Unless a robot is named, a behavior is judged on the configuration that it is for."""
    record = None if request.options.robot else read_record(request.name)
    suits = (
        [name for name in record.entry.configurations if name in CONFIGURATIONS] if record else []
    )
    return replace(request.options, configuration=suits[0]) if suits else request.options


def summary(outcomes: Sequence[TrialResult]) -> dict[str, Any]:
    names = dict.fromkeys(name for outcome in outcomes for name in outcome.metrics)
    successes = sum(outcome.failure is None for outcome in outcomes)
    return _comparison(outcomes) | {
        "trials": len(outcomes),
        "successes": successes,
        "interval": wilson_interval(successes, len(outcomes)),
        "metrics": {
            name: float(np.mean([o.metrics[name] for o in outcomes if name in o.metrics]))
            for name in names
        },
        "failures": {str(i + 1): o.failure for i, o in enumerate(outcomes) if o.failure},
    }


def _comparison(outcomes: Sequence[TrialResult]) -> dict[str, Any]:
    pairs = [(o.failure is None, o.rival.failure is None) for o in outcomes if o.rival]
    if not pairs:
        return {}
    wins, losses = pairs.count((True, False)), pairs.count((False, True))
    rival = summary([outcome.rival for outcome in outcomes if outcome.rival])
    chance = sign_test(wins, losses)
    verdict = {"wins": wins, "losses": losses, "p": chance, "significant": chance < SIGNIFICANCE}
    return {"against": rival | verdict}
