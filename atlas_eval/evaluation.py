"""Finds the trial that a name stands for, and summarises the results of its runs."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from atlas_core import CONFIGURATIONS
from atlas_core.errors import AtlasError, unknown
from atlas_core.msgs.topics import POLICY
from atlas_eval.scenarios import BEHAVIOR_SCENARIOS, SCENARIOS
from atlas_eval.statistics import SIGNIFICANCE, sign_test, wilson_interval
from atlas_eval.trial import EvalRequest, Trial, TrialResult
from atlas_policy.library import read_record, shipped_records
from atlas_stack.options import Options
from atlas_stack.preflight import preflight
from atlas_stack.stack import Stack


def trial_for(request: EvalRequest) -> Trial:
    """Loads the scenario that the request names, or the one that suits the behavior it names."""
    if scenario := SCENARIOS.get(request.name):
        return scenario(request)
    path, shipped = Path(request.name), shipped_records()
    if request.name not in shipped and not path.suffix and not path.exists():
        raise AtlasError(unknown("behavior", request.name, [*shipped, *SCENARIOS]))
    stack = stack_for(request)
    loaded = stack.loaded[POLICY][0]
    return next(make for fits, make in BEHAVIOR_SCENARIOS if fits(loaded, request))(stack, request)


def stack_for(request: EvalRequest) -> Stack:
    """Loads a stack whose first policy is the behavior or file that the request names."""
    return preflight(replace(_options_for(request), policy=(request.name,)))


def _options_for(request: EvalRequest) -> Options:
    """Unless a robot is named, a behavior is judged on the configuration that it is for."""
    record = None if request.options.robot else read_record(request.name)
    suits = (
        [name for name in record.entry.configurations if name in CONFIGURATIONS] if record else []
    )
    return replace(request.options, configuration=suits[0]) if suits else request.options


def summary(results: Sequence[TrialResult]) -> dict[str, Any]:
    """Returns what `atlas eval --json` prints: successes, mean metrics, and each failure."""
    names = dict.fromkeys(name for result in results for name in result.metrics)
    successes = sum(result.failure is None for result in results)
    return _comparison(results) | {
        "trials": len(results),
        "successes": successes,
        "interval": wilson_interval(successes, len(results)),
        "metrics": {
            name: float(np.mean([r.metrics[name] for r in results if name in r.metrics]))
            for name in names
        },
        "failures": {str(i + 1): r.failure for i, r in enumerate(results) if r.failure},
    }


def _comparison(results: Sequence[TrialResult]) -> dict[str, Any]:
    pairs = [(r.failure is None, r.baseline.failure is None) for r in results if r.baseline]
    if not pairs:
        return {}
    wins, losses = pairs.count((True, False)), pairs.count((False, True))
    baseline = summary([result.baseline for result in results if result.baseline])
    chance = sign_test(wins, losses)
    verdict = {"wins": wins, "losses": losses, "p": chance, "significant": chance < SIGNIFICANCE}
    return {"against": baseline | verdict}
