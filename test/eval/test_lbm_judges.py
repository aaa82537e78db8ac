"""`atlas eval lbm` tells a model that knows how it did from one that only says so."""

import numpy as np
import pytest
from lbm_rig import Raiser, embodiment

from atlas_eval.scenarios.lbm import LbmTrial
from atlas_eval.trial import EvalRequest
from atlas_policy.lbm.contract import TaskVerdict
from atlas_stack.options import Options

ABSENT, DONE = TaskVerdict.ABSENT, TaskVerdict.DONE


@pytest.mark.parametrize(
    ("scene", "settings", "verdict", "failure", "truthful"),
    [
        ("workshop", {"absent": "true"}, ABSENT, None, None),
        ("flat", {"absent": "true"}, DONE, "it said that it had finished", 0),
        (
            "flat",
            {"absent": "true", "patience": "0.2"},
            ABSENT,
            "it never said that it failed",
            None,
        ),
        ("flat", {"appearance": "unseen"}, DONE, "never touched", 0),
    ],
)
def test_what_it_says_is_held_against_the_simulator(
    monkeypatch, scene, settings, verdict, failure, truthful
):
    def load(stack, _):
        source = Raiser(stack.robot, -np.inf if verdict is DONE else np.inf)
        source.embodiment, source.verdicts = embodiment(stack.robot, cameras=()), [verdict]
        return source

    monkeypatch.setattr("atlas_eval.scenarios.lbm.load_lbm", load)
    monkeypatch.setattr("atlas_eval.scenarios.lbm.VERDICT_DELAY", 0.1)
    request = EvalRequest("lbm", Options(scene=scene), (("task", "stool"), *settings.items()))
    result = LbmTrial(request).run(0, 0)
    assert (result.failure, result.metrics.get("truthful")) == (failure, truthful)
