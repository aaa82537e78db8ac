import numpy as np
import pytest

from atlas_core.errors import AtlasError
from atlas_core.images import fitted, to_rgb


@pytest.mark.parametrize(
    ("encoding", "pixel"),
    [("rgb8", [1, 2, 3]), ("bgr8", [3, 2, 1]), ("rgba8", [1, 2, 3, 9]), ("bgra8", [3, 2, 1, 9])],
)
def test_any_colour_order_and_padding_become_rgb(encoding, pixel):
    row = bytes(pixel * 2 + [0])
    assert to_rgb(row * 3, encoding, 3, 2, len(row)).tolist() == [[[1, 2, 3]] * 2] * 3


def test_what_is_no_picture_is_refused():
    with pytest.raises(AtlasError, match="16UC1"):
        to_rgb(bytes(8), "16UC1", 2, 2, 4)
    with pytest.raises(AtlasError, match="11 bytes are no rgb8 image of 2 by 2"):
        to_rgb(bytes(11), "rgb8", 2, 2, 6)


def test_a_wide_picture_is_cropped_and_not_squeezed():
    wide = np.zeros((8, 16, 3), np.uint8)
    wide[:, 4:12] = 200
    assert (fitted(wide, (4, 4)) == 200).all()
