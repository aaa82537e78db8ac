"""A copy of a running simulator's scene, by which a demo is judged."""

import mujoco

from atlas_captain.client import Client
from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_sim.plant import Plant
from atlas_stack.stack import Stack


class SceneCopy:
    """A local plant that is posed from the topic `sim/scene`."""

    def __init__(self, stack: Stack, client: Client) -> None:
        self._scenes = client.bus.reader(topics.SCENE_STATE)
        self._plant = Plant(stack.robot, stack.options.scene, stack.options.seed)

    def latest(self) -> Plant:
        """The plant in the newest pose. It is at rest, since the topic has no velocities."""
        if (scene := self._scenes()) is None:
            raise AtlasError("the simulator published no state of its scene")
        self._plant.data.qpos = scene.qpos
        mujoco.mj_forward(self._plant.model, self._plant.data)
        return self._plant
