"""A headset's head and controllers, as trackers with a clutch and a trigger each."""

from atlas_captain.console.requests import Track
from atlas_captain.teleop.poses import pose_of
from atlas_captain.teleop.teleoperator import Teleoperator
from atlas_core.msgs.topics import HEAD

ROOM = "headset"
CATCH = 0.05  # of the trigger's travel, short of the hand's closure, from which it takes over


class Headset:
    """Passes a WebXR page's tracking to the teleoperator: grips engage, and triggers squeeze."""

    def __init__(self, teleop: Teleoperator) -> None:
        self._teleop = teleop
        self._pressed: set[str] = set()
        self._caught: set[str] = set()

    def hear(self, track: Track) -> None:
        """Take one sample. Only a new press engages, so after a hold the operator must let go."""
        teleop = self._teleop
        poses = {HEAD: track.head} | {hand: held.pose for hand, held in track.hands.items()}
        for name, numbers in poses.items():
            teleop.trackers.hear(name, ROOM, pose_of(numbers) if numbers else None, teleop.now)
        pressed: set[str] = {hand for hand, held in track.hands.items() if held.clutch}
        pressed |= self._pressed - track.hands.keys()  # one that vanishes is lost, not let go
        before, self._pressed = self._pressed, pressed
        teleop.release(before - pressed)
        self._caught &= pressed & before
        if pressed - before:
            teleop.engage(sorted(pressed - before))
        for hand, held in track.hands.items():
            # Soft takeover: after a new clutch, a slack trigger must not drop the load.
            if held.trigger >= teleop.grip(hand) - CATCH:
                self._caught.add(hand)
            if hand in teleop.engaged and hand in self._caught:
                teleop.squeeze(hand, held.trigger)
