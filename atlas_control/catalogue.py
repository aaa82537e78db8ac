"""The behaviors that a controller offers: its own three, and those of the policies."""

from collections.abc import Sequence

from atlas_core.behavior import Behavior, Entry
from atlas_core.errors import AtlasError, unknown
from atlas_core.messages import MODES, Mode

HOLD = Behavior(
    version=1,
    name=Mode.HOLD.value,
    description="Move slowly to the home pose and hold it; the robot must be supported",
    entry=Entry(max_tilt=0.7),
)
PARK = Behavior(version=1, name=Mode.PARK.value, description="Get low, then go passive")


def catalogue(loaded: Sequence[Behavior], standby: Behavior | None) -> dict[str, Behavior]:
    behaviors = {HOLD.name: HOLD}
    balancers = [behavior for behavior in (standby, *loaded) if behavior and behavior.balances]
    if balancers:
        changes = {"name": Mode.BALANCE.value, "description": "Stand still", "duration": None}
        changes |= {"successor": None, "on_stop": "balance", "on_fault": "balance"}
        behaviors[Mode.BALANCE.value] = balancers[0].model_copy(update=changes)
    for behavior in loaded:
        if behavior.name in MODES:
            raise AtlasError(f"a behavior cannot be named '{behavior.name}', which is a mode")
        if behavior.name in behaviors:
            raise AtlasError(f"two behaviors are named '{behavior.name}'; rename one")
        behaviors[behavior.name] = behavior
    behaviors[PARK.name] = PARK
    for behavior in loaded:
        if behavior.successor is not None and behavior.successor not in behaviors:
            raise AtlasError(
                f"{behavior.name}: {unknown('successor', behavior.successor, behaviors)}"
            )
    return behaviors
