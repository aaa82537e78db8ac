"""The sizes that an LBM comes in."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Size:
    """The dimensions and learning rate of an LBM. Checkpoints store its `repr`, names and all."""

    width: int
    depth: int
    steps_per_token: int
    pixels: int  # along each side of an image
    channels: int
    convolutions: int
    keypoints: int
    learning_rate: float


SIZES = {
    "tiny": Size(128, 3, 8, 128, 32, 2, 16, 3e-3),
    "mini": Size(160, 4, 4, 128, 64, 4, 32, 2e-3),
    "small": Size(192, 4, 3, 128, 64, 3, 32, 2e-3),
    "base": Size(512, 10, 2, 224, 192, 8, 64, 5e-4),
    "450m": Size(1024, 20, 1, 224, 512, 12, 128, 2e-4),
}
