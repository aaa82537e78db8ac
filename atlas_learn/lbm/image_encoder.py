"""The LBM's image encoder: a small CNN, conditioned on the prompt, with spatial-softmax keypoints.

The conditioning is FiLM (Perez et al., 2018), and the spatial softmax is from Levine et al.,
"End-to-End Training of Deep Visuomotor Policies" (2016).
"""

import torch
from torch import Tensor, nn

from atlas_learn.lbm.sizes import Size

STRIDE = 8  # pixels to a cell of its maps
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

    def forward(self, images: Tensor, prompt: Tensor, shift: Tensor | float = 0.0) -> Tensor:
        """`shift` is the pixels by which the images have been moved, down and to the right."""
        places = self.places - shift * self._cell / STRIDE
        maps = self.stem(images.to(prompt.dtype).mul_(1 / 64).sub_(2).permute(0, 3, 1, 2))
        maps = maps * (1 + self.film(prompt)[..., None, None])
        for layer in self.layers:
            maps = maps + layer(maps)
        cells = maps.flatten(2).transpose(1, 2)
        heat = (3 * self.heat(cells).transpose(1, 2).float()).softmax(-1)
        traits = ((heat.to(cells.dtype) @ cells)[..., None] * self.traits).sum(2)
        with torch.autocast(images.device.type, enabled=False):  # bfloat16 is too coarse for this
            points = heat @ places.float() + self._cell / 4 * traits[..., :2].float()
        parts = points.flatten(1), traits.flatten(1), cells.mean(1)
        return torch.cat([part.to(places.dtype) for part in parts], 1)
