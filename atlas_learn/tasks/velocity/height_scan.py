"""The height scan in training: exact for the critic, and with a map's faults for the actor."""

import math

import torch
from torch import Tensor

from atlas_core.rotations import heading
from atlas_learn import RATE
from atlas_learn.envs.batch import where
from atlas_learn.envs.batch_plant import BatchPlant
from atlas_learn.envs.terrain import Terrain
from atlas_learn.tasks.velocity.recipe import MapFaults
from atlas_perception.elevation_map import RESOLUTION
from atlas_policy.contract import HeightScan

CORNERS = (1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j)
COVERED = 0.4  # of a cell's side from its middle, as far as its points usually reach
RENEWAL, DRIFT_TIME = 0.5, 1.5  # s on average, until the cells' errors and the drift change
DRAWS, STRIDES = 4096, (1, 67)  # a cell finds its random numbers in one table, by its x and y
OBSTACLE_DISTANCE, OBSTACLE_HEIGHT = (0.45, 0.9), 1.5  # m; the speed limit keeps them so far off


class TerrainScanner:
    """Gives the base's height above the terrain at a grid's points. A place is a complex x + jy.

    As in the mapper, a cell is square, lies at any angle to the terrain and holds its highest
    point. As in the policy node, a cell that has not been seen is as low as those round it.
    """

    def __init__(
        self, grid: HeightScan, faults: MapFaults, terrain: Terrain, plant: BatchPlant
    ) -> None:
        self._faults, self._terrain, self._plant = faults, terrain, plant
        self._batch = batch = plant.batch
        self._points = torch.view_as_complex(batch.constant(grid.points))
        self._corners = torch.tensor(CORNERS, device=batch.device)[:, None, None]
        self._draws = torch.rand(DRAWS, 2, device=batch.device)
        self._episode, self._passing = batch.random(5), batch.random(8)
        self._drift, self._salt = batch.zeros(4), batch.integers(0, 0)

    def step(self, starting: Tensor) -> None:
        """Advance the faults by a step. `starting` marks new episodes."""
        batch = self._batch
        self._episode = where(starting, batch.random(5), self._episode)
        self._passing = where(batch.due(DRIFT_TIME), batch.random(8), self._passing)
        self._salt = where(batch.due(RENEWAL), batch.integers(0, DRAWS), self._salt)
        self._drift = self._drift.lerp(2 * self._passing[:, :4] - 1, 3 / (RATE * DRIFT_TIME))

    def exact(self) -> Tensor:
        return self._plant.base_position[:, 2:] - self._height(self._places())

    def mapped(self) -> Tensor:
        plant, faults = self._plant, self._faults
        angle, x, y, holes, delay = self._episode.T[..., None]
        sizes = plant.base_position.new_tensor([faults.drift, faults.drift, faults.height_drift])
        error = sizes * self._drift[:, :3] - faults.delay * delay * plant.base_velocity_world
        places = self._places() + torch.complex(error[:, :1], error[:, 1:2])

        side, origin = RESOLUTION * _direction(math.tau * angle), torch.complex(x, y)
        cells = torch.view_as_real(places / side - origin).round()
        keys = STRIDES[0] * cells[..., 0].long() + STRIDES[1] * cells[..., 1].long()
        noise, luck = self._draws[(keys + self._salt[:, None]) % DRAWS].unbind(dim=-1)
        is_hole = luck < faults.holes * holes
        reach = COVERED + faults.smear / RESOLUTION * (1 + self._drift[:, 3:]) / 2
        spans = torch.where(is_hole, 1 - COVERED, reach) * self._corners
        around = self._height(side * (torch.view_as_complex(cells) + origin + spans))
        heights = torch.where(is_hole, around.amin(dim=0), around.amax(dim=0))
        heights = heights + faults.noise * (2 * noise - 1) + self._obstacles()
        return plant.base_position[:, 2:] + error[:, 2:] - heights

    def _obstacles(self) -> Tensor:
        """A wall or a drop at the grid's rim. The terrain has none, so it is only shown."""
        luck, bearing, distance, height = self._passing[:, 4:].T[..., None]
        nearest, furthest = OBSTACLE_DISTANCE
        towards = (self._points / _direction(math.tau * bearing)).real
        is_beyond = towards > nearest + (furthest - nearest) * distance
        return (is_beyond & (luck < self._faults.obstacles)) * OBSTACLE_HEIGHT * (2 * height - 1)

    def _places(self) -> Tensor:
        position, yaw = self._plant.base_position, heading(self._plant.base_orientation)[:, None]
        return torch.complex(position[:, :1], position[:, 1:2]) + self._points * _direction(yaw)

    def _height(self, places: Tensor) -> Tensor:
        return self._terrain.height(torch.view_as_real(places))


def _direction(angle: Tensor) -> Tensor:
    return torch.complex(angle.cos(), angle.sin())
