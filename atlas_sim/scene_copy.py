"""A copy of a running simulator's scene, from which another process reads the ground truth."""

from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.msgs.bus import Bus
from atlas_core.msgs.types import SceneState
from atlas_sim.plant import Plant


class SceneCopy:
    """A local plant that is posed from the topic `sim/scene`."""

    def __init__(self, plant: Plant, bus: Bus) -> None:
        self.plant, self._scenes = plant, bus.reader(topics.SCENE_STATE)

    def follow(self) -> bool:
        """Poses the plant as the simulator last was. Returns whether that was news."""
        if (scene := self._scenes()) is None or len(scene.qpos) != self.plant.model.nq:
            return False
        self.plant.pose_as(scene)
        return True

    def latest(self) -> Plant:
        """The plant in the newest pose, and at rest."""
        if not self.follow():
            raise AtlasError("the simulator published no state of its scene")
        self.plant.pose_as(SceneState(self.plant.time, self.plant.data.qpos.copy()))
        return self.plant
