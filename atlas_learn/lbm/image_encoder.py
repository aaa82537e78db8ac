"""The LBM's image encoder: a small CNN, conditioned on the prompt, with spatial-softmax keypoints.

The conditioning is FiLM (Perez et al., 2018), and the spatial softmax is from Levine et al.,
"End-to-End Training of Deep Visuomotor Policies" (2016).
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from atlas_learn.lbm.sizes import Size

STRIDE, FIRST_CENTRE = 8, 2  # pixels to a cell of its maps, and to the middle of the first
GAIN, BALANCE, OFFSET = 0.25, 0.06, 0.15  # of the jitter: in all, by channel, and in 64 levels
DESCRIPTOR_WIDTH = 4  # for each keypoint; the first two also place it within its cell


class ImageEncoder(nn.Module):
    """Encodes an image as keypoint positions, a descriptor for each, and its mean features."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        wide, narrow = size.channels, size.channels // 2
        self.stem = nn.Sequential(
            *(nn.Conv2d(3, narrow, 4, 4), nn.ReLU(inplace=True)),
            *(nn.Conv2d(narrow, wide, 3, 2, 1), nn.GroupNorm(4, wide), nn.ReLU(inplace=True)),
        )
        self.film = nn.Linear(size.width, wide)
        self.layers = nn.ModuleList(
            nn.Sequential(nn.Conv2d(wide, wide, 3, 1, 1), nn.ReLU(inplace=True))
            for _ in range(size.convolutions)
        )
        self.heat = nn.Linear(wide, size.keypoints, bias=False)
        self.traits = nn.Parameter(torch.randn(size.keypoints, wide, DESCRIPTOR_WIDTH) / wide**0.5)
        cells = size.pixels // STRIDE
        ruler, self._cell = torch.linspace(-4, 4, cells), 8 / (cells - 1)
        self.places = nn.Buffer(torch.cartesian_prod(ruler, ruler))
        self.width = (2 + DESCRIPTOR_WIDTH) * size.keypoints + wide

    def forward(
        self, images: Tensor, prompt: Tensor, shift: Tensor | float = 0.0, *, jitter: bool = False
    ) -> tuple[Tensor, Tensor]:
        """Return the features, and the first keypoint's logits by cell.

        `shift` is the pixels by which the images have been moved, down and to the right. `jitter`
        gives each image another brightness, contrast and white balance.
        """
        places = self.places - shift * self._cell / STRIDE
        pixels = images.to(prompt.dtype)
        pixels = _jittered(pixels) if jitter else pixels.mul_(1 / 64).sub_(2)
        maps = self.stem(pixels.permute(0, 3, 1, 2))
        maps = maps * (1 + self.film(prompt)[..., None, None])
        for layer in self.layers:
            maps = maps + layer(maps)
        cells = maps.flatten(2).transpose(1, 2)
        logits = 3 * self.heat(cells).transpose(1, 2).float()
        heat = logits.softmax(-1)
        traits = ((heat.to(cells.dtype) @ cells)[..., None] * self.traits).sum(2)
        with torch.autocast(images.device.type, enabled=False):  # bfloat16 is too coarse for this
            points = heat @ places.float() + self._cell / 4 * traits[..., :2].float()
        parts = points.flatten(1), traits.flatten(1), cells.mean(1)
        return torch.cat([part.to(places.dtype) for part in parts], 1), logits[:, 0]


def keypoint_loss(logits: Tensor, places: Tensor, shift: Tensor) -> Tensor:
    """The cross-entropy of a keypoint with the four cells round a place, where that is known.

    Places are in shares of the image's side, and negative if they are not known.
    """
    side = math.isqrt(logits.shape[1])
    centres = (places * side + (shift - FIRST_CENTRE) / STRIDE).clamp(0, side - 1)
    nearness = (1 - (centres[..., None] - torch.arange(side, device=places.device)).abs()).relu()
    target = (nearness[:, 0, :, None] * nearness[:, 1, None]).flatten(1)
    known = (places >= 0).all(1)
    return (functional.cross_entropy(logits, target, reduction="none") * known).mean()


def _jittered(pixels: Tensor) -> Tensor:
    """Scale and centre the pixels by random amounts, which costs no more than by fixed ones."""
    count, _, width, _ = pixels.shape
    draws = 2 * torch.rand(count, 1, 5, device=pixels.device) - 1
    gains = (1 + GAIN * draws[..., :1]) * (1 + BALANCE * draws[..., 1:4]) / 64
    rows = pixels.flatten(2).mul_(gains.repeat(1, 1, width).to(pixels.dtype))
    return rows.sub_((2 + OFFSET * draws[..., 4:]).to(pixels.dtype)).view_as(pixels)
