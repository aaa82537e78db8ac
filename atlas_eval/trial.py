"""The interface between `atlas eval` and a scenario: the request, the trial and its result."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from atlas_core.errors import AtlasError
from atlas_core.files import R, parse
from atlas_stack.lockstep import Watcher
from atlas_stack.options import Options

TRIAL_PERIOD = 0.02  # s between a trial's own actions, and between its judge's looks


@dataclass(frozen=True)
class EvalRequest:
    """The arguments of `atlas eval`. Each worker process makes its own `Trial` from it."""

    name: str  # a scenario, a shipped behavior or a file
    options: Options
    changes: tuple[tuple[str, str], ...] = ()  # from --set
    velocity: tuple[float, ...] | None = None  # one steady command, in place of random ones

    def settings(self, kind: type[R]) -> R:
        """Checks the `--set` values against a scenario's settings, and refuses `--velocity`."""
        if self.velocity is not None:
            raise AtlasError(f"--velocity is for a behavior that is steered, not for {self.name}")
        return parse(kind, dict(self.changes), "--set")


@dataclass(frozen=True)
class TrialResult:
    """What one trial came to: the reason for its failure, if it failed, and its figures."""

    failure: str | None
    metrics: dict[str, float]
    baseline: "TrialResult | None" = None  # of another policy, from the same start


class TrialFailure(Exception):
    """A scenario's script raises this to end a trial as failed, with the reason."""


class Trial(Protocol):
    """A scenario that is loaded and ready to run any number of seeded trials."""

    @property
    def units(self) -> Mapping[str, str]:
        """The unit of each metric, by the metric's name."""

    def run(self, seed: int, index: int, watch: Watcher | None = None) -> TrialResult:
        """Runs one trial, whose result depends on `seed` and `index` alone. `watch` may film it."""
