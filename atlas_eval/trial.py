"""What every kind of trial is asked, and what it answers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol, TypeAlias

from atlas_core.errors import AtlasError
from atlas_core.files import R, parse
from atlas_sim.plant import Plant
from atlas_stack.options import Options

TRIAL_PERIOD = 0.02  # s between a trial's own actions, and between its judge's looks

Watcher: TypeAlias = Callable[[Plant], None]


@dataclass(frozen=True)
class EvalRequest:
    """The arguments of `atlas eval`. Each worker process makes its own `Trial` from it."""

    name: str  # a scenario, a shipped behavior or a file
    options: Options
    changes: tuple[tuple[str, str], ...] = ()  # from --set
    velocity: tuple[float, ...] | None = None  # one steady command, in place of random ones

    def settings(self, kind: type[R]) -> R:
        """For a trial that takes no velocity."""
        if self.velocity is not None:
            raise AtlasError(f"--velocity is for a behavior that is steered, not for {self.name}")
        return parse(kind, dict(self.changes), "--set")


@dataclass(frozen=True)
class TrialResult:
    failure: str | None
    metrics: dict[str, float]
    rival: "TrialResult | None" = None  # of another policy, from the same start


class Trial(Protocol):
    @property
    def units(self) -> Mapping[str, str]:
        """Of each metric."""

    def run(self, seed: int, index: int, watch: Watcher = ...) -> TrialResult:
        """The outcome depends on `seed` and `index` alone. `watch` is called as the plant moves."""
