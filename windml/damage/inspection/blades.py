"""Where the blade is in a photo."""

from PIL import Image

from windml import vision
from windml.arrays import Flags

MIN_BLADE = 0.002  # Share of a photo.


def find_blade(photo: Image.Image) -> Flags | None:
    """Return a coarse mask that spans the photo, or None if it shows no blade."""
    mask = vision.BladeSegmenter.pretrained().predict_proba([photo])[0] >= 0.5
    return mask if mask.mean() >= MIN_BLADE else None
