"""Heat maps over photos. Drawing them imports no torch."""

import numpy as np
from matplotlib import colormaps
from PIL import Image

from windml.arrays import Floats


def overlay(image: Image.Image, heat: Floats) -> Image.Image:
    """Tint an image where a heat map from a model's ``explain`` is high.

    Examples
    --------
    >>> overlay(Image.new("RGB", (8, 8)), np.ones((2, 2), np.float32)).getpixel((0, 0))
    (170, 0, 0)
    """
    strength = np.asarray(Image.fromarray(heat).resize(image.size, Image.Resampling.BILINEAR))
    colours = Image.fromarray(colormaps["autumn_r"](strength, bytes=True)[..., :3])
    return Image.composite(colours, image, Image.fromarray((170 * strength**2).astype(np.uint8)))
