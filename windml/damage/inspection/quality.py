"""Whether a photo shows enough to be searched, and to be called clear."""

import numpy as np
from PIL import Image
from scipy import ndimage

from windml.arrays import Flags, Floats

MIN_SIDE = 16  # Pixels.
SURVEY_SIDE = 640
BLACK, WHITE, BLANK = 16, 250, 8  # Grey levels.
LOST_SHARE = 0.9  # Of a blade that is black or white.
# The strongest edge's slope at a fine scale over that at a coarse one: 4 if it is sharp, and
# this much after a Gaussian blur of about 0.6% of the photo's side.
BLURRED = 1.5


def survey(photo: Image.Image) -> Floats:
    """Return a small grey copy."""
    small = photo.reduce(max(max(photo.size) // SURVEY_SIDE, 1))
    return np.asarray(small.convert("L"), np.float32)


def why_empty(grey: Floats) -> str | None:
    """Say why there is nothing to search in a surveyed photo, if so."""
    if min(grey.shape) < MIN_SIDE:
        return "The photo is too small."
    calm = ndimage.uniform_filter(grey, 2)
    if np.quantile(calm, 0.999) < BLACK:
        return "The photo is black."
    if calm.min() > WHITE - BLANK:
        return "The photo is blown out."
    return "The photo is blank." if np.ptp(calm) < BLANK else None


def why_doubtful(grey: Floats, blade: Flags | None) -> str | None:
    """Say why damage might not show in a surveyed photo, if so."""
    shown = grey
    if blade is not None:
        shown = grey[np.asarray(Image.fromarray(blade).resize(grey.shape[::-1]))]
    subject = "The photo" if blade is None else "The blade"
    if np.count_nonzero(shown < BLACK) > LOST_SHARE * shown.size:
        return f"{subject} is too dark."
    if np.count_nonzero(shown > WHITE) > LOST_SHARE * shown.size:
        return f"{subject} is blown out."
    fine, coarse = (ndimage.gaussian_gradient_magnitude(grey, scale).max() for scale in (1, 4))
    return "The photo is blurred." if fine < BLURRED * coarse else None
