"""The map, the planner and the messages, on made-up points."""

from types import SimpleNamespace

import numpy as np
import pytest
from flight_logs import entry

from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.msgs.map_codecs import MAX_POINTS, POINT_CLOUD
from atlas_core.msgs.types import Elevation, Occupancy, OccupancyGrid, PointCloud
from atlas_data.flight_log.reader import decode
from atlas_perception.elevation_map import MEMORY, RESOLUTION, SIZE, ElevationMap
from atlas_perception.obstacles import cells_near, clearance
from atlas_perception.planner import is_clear, plan

SENSOR = np.array([0.0, 0.0, 1.8])


def scan(ground, centre=0.0):
    """A point in the middle of each cell within 3 m."""
    x, y = (each.ravel() for each in np.mgrid[-2.95:3:0.1, -2.95:3:0.1])
    return np.c_[x + centre, y, ground(x + centre, y)]


def level(x, y):
    return 0.0 * x


def box(x, y):
    return 0.5 * ((abs(x - 2) < 0.2) & (abs(y - 1) < 0.2))


def grid_of(heights):
    return OccupancyGrid(0.0, heights.origin, RESOLUTION, heights.occupancy(0.0, 0.95))


def occupied(heights):
    return cells_near(grid_of(heights), Occupancy.OCCUPIED, 0j, 100)


def mapped(*scans):
    heights = ElevationMap()
    for points in scans:
        heights.add(points, SENSOR, 0.0)
    return heights


@pytest.mark.parametrize(
    ("ground", "passable"),
    [
        (lambda x, y: np.tan(np.radians(15)) * (x + y) / 2**0.5, True),
        (lambda x, y: 0.08 * (x > 1), True),
        (lambda x, y: -0.15 * (np.hypot(x - 1.05, y - 1.05) < 0.05), True),  # one stray point
        (lambda x, y: 0.09 * (x > 1), False),
        (lambda x, y: 0.06 * (x > 1) + 0.06 * (x > 1.1), False),  # a cell is halfway up
        (lambda x, y: -0.09 * (x > 1), False),
    ],
)
def test_slopes_and_low_steps_are_passable(ground, passable):
    assert (len(occupied(mapped(scan(ground)))) == 0) == passable


def test_it_knows_what_it_has_not_seen_and_forgets_what_has_moved():
    heights = mapped(scan(box))
    assert np.isfinite(heights.heights).sum() == 60 * 60
    assert (grid_of(heights).cells == Occupancy.UNKNOWN).sum() == SIZE**2 - 60 * 60
    heights.add(scan(level), SENSOR, 0.0)
    assert occupied(heights).mean() == pytest.approx(2 + 1j)
    assert not len(occupied(mapped(scan(box), *[scan(level)] * 2 * MEMORY)))


def test_a_drift_in_height_makes_no_cliff():
    assert not len(occupied(mapped(scan(level), scan(lambda x, y: 0 * x + 0.2, centre=2))))


def slipping(ground, distance):
    """The map after `odom` has run ahead along x by this much, within ten sparse scans."""
    rng, heights = np.random.default_rng(0), ElevationMap()
    for slip in [0.0] * 30 + [*np.linspace(0, distance, 10), *[distance] * 5]:
        x, y = rng.uniform(-3, 3, (2, 900))
        heights.add(np.c_[x + slip, y, ground(x)], SENSOR, 0.0)
    return heights


def test_a_slip_among_hills_makes_no_obstacle():
    heights = slipping(lambda x: 0.2 * abs(x % 4 - 2) - 0.2, 0.8)
    assert not len(cells_near(grid_of(heights), Occupancy.OCCUPIED, 0j, 2))


def test_the_map_follows_a_slip_up_stairs_and_does_not_wander_along_them():
    moved = slipping(lambda x: 0.15 * np.floor(x / 0.3 + 0.1).clip(-3, 3), 0.3).origin + 10 + 10j
    assert 0.1 < moved.real < 0.35
    assert abs(moved.imag) < 0.05


def test_a_thing_that_moves_does_not_take_the_map_with_it():
    pallets = [scan(lambda x, y, at=at: 0.15 * (abs(x - at) < 0.6)) for at in (1, 1.1, 1.2, 1.3)]
    assert mapped(*pallets).origin == -10 - 10j


def test_the_map_rolls_with_the_robot():
    heights = mapped(scan(box))
    heights.centre_on(np.array([7.3, -4.0]))
    assert heights.origin == pytest.approx(-2.7 - 14j, abs=0.11)
    assert occupied(heights).mean() == pytest.approx(2 + 1j)
    heights.centre_on(np.array([21.0, 0.0]))
    assert np.isnan(heights.heights).all()


def walls(gap):
    """A wall at x = 2 right across the map, with a gap at y = 3."""
    cells = np.zeros((SIZE, SIZE), np.int8)
    cells[abs(RESOLUTION * (np.arange(SIZE) + 0.5) - 13) > gap / 2, 120] = Occupancy.OCCUPIED
    return OccupancyGrid(0.0, -10 - 10j, RESOLUTION, cells)


@pytest.mark.parametrize("goal", [4 + 0j, 2.4 + 0j, 40 + 0j])
def test_a_way_leads_through_the_gap_if_that_is_wide_enough(goal):
    grid = walls(1.3)
    assert not is_clear(grid, 0j, goal, 0.5)
    way = plan(grid, 0j, goal, 0.5)
    room = clearance(way, cells_near(grid, Occupancy.OCCUPIED, 0j, 100))
    assert way[-1] == goal
    assert room[abs(way - goal) > 0.6].min() > 0.499
    assert abs(way - (2 + 3j)).min() < 0.2
    narrow = plan(walls(0.7), 0j, goal, 0.5)
    assert narrow is None if abs(goal) < 10 else abs(narrow[-2].imag) > 9.9  # or round its end


def test_messages_keep_their_meaning_in_ros_types():
    def again(topic, value):
        return decode(topic, entry(topic, value, 1.0, 0))

    points, grid = scan(box), walls(1.3)
    cloud = again(topics.POINTS, PointCloud(1.5, "head", lambda: points))
    assert (cloud.stamp, cloud.frame) == (1.5, "head")
    np.testing.assert_allclose(cloud.points(), points, atol=1e-6)
    read = again(topics.MAP, grid)
    assert (read.origin, read.resolution) == (grid.origin, grid.resolution)
    np.testing.assert_array_equal(read.cells, grid.cells)
    heights = mapped(points).heights
    np.testing.assert_array_equal(again(topics.ELEVATION, Elevation(0, heights)).heights, heights)
    assert again(topics.PLAN, [1 + 2j, 3j]) == [1 + 2j, 3j]


def foreign_cloud(rows, columns, **changes):
    """Big-endian doubles in another order, behind an intensity. Each point is 1, 2, 3."""
    point = np.array((7, 3, 1, 2), ">u2,>f8,>f8,>f8")
    fields = [SimpleNamespace(name=n, offset=2 + 8 * i, datatype=8) for i, n in enumerate("zxy")]
    message = {
        "header": SimpleNamespace(stamp=SimpleNamespace(sec=1, nanosec=0), frame_id="lidar"),
        "height": rows,
        "width": columns,
        "fields": fields,
        "is_bigendian": True,
        "point_step": 26,
        "row_step": 26 * columns + 4,
        "data": (point.tobytes() * columns + bytes(4)) * rows,
    }
    return POINT_CLOUD.read(SimpleNamespace(**message | changes))


def test_any_layout_of_a_cloud_is_read_and_a_huge_one_is_sampled():
    assert foreign_cloud(2, 3).points().tolist() == [[1, 2, 3]] * 6
    assert foreign_cloud(1000, 1000).points().tolist() == [[1, 2, 3]] * MAX_POINTS
    assert foreign_cloud(0, 0, fields=[]).points().shape == (0, 3)
    with pytest.raises(AtlasError, match="too short"):
        foreign_cloud(2, 3, data=bytes(30)).points()
    with pytest.raises(AtlasError, match="field 'x'"):
        foreign_cloud(2, 3, fields=[]).points()
