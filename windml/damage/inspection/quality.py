"""Whether a photo shows enough to be searched, and to be called clear."""

import numpy as np
from PIL import Image
from scipy import ndimage

from windml.arrays import Flags, Floats

MIN_SIDE = 16  # Pixels.
SURVEY_SIDE = 640
BLACK, WHITE, BLANK = 16, 250, 8  # Grey levels.
NARROWEST = 25  # Pixels across a blade's widest part. At fewer, one spans over 10 cm of it.
LOST_SHARE = 0.9  # Of a blade that is black or white.
# The strongest edge's slope at a fine scale over that at a coarse one: 4 if it is sharp, and
# this much after a Gaussian blur of about 0.6% of the photo's side.
BLURRED = 1.5
FAINT = 1.0  # Grey levels a pixel. A lesser slope is shading, and no edge.
DIRECTIONS = [(np.cos(angle), np.sin(angle)) for angle in np.arange(8) * np.pi / 8]
SPOTS = 8  # Of the strongest edges, which are looked at in full resolution.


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


def why_doubtful(photo: Image.Image, grey: Floats, blade: Flags | None) -> str | None:
    """Say why damage might not show in a surveyed photo, if so."""
    shown = grey
    if blade is not None:
        shown = grey[np.asarray(Image.fromarray(blade).resize(grey.shape[::-1]))]
    subject = "The photo" if blade is None else "The blade"
    if np.count_nonzero(shown < BLACK) > LOST_SHARE * shown.size:
        return f"{subject} is too dark."
    if np.count_nonzero(shown > WHITE) > LOST_SHARE * shown.size:
        return f"{subject} is blown out."
    if blade is not None and _greatest_width(blade, photo.size) < NARROWEST:
        return "The blade is too far away."
    return "The photo is blurred." if _is_blurred(photo, grey) else None


def _greatest_width(blade: Flags, size: tuple[int, int]) -> float:
    """Return the diameter of the largest circle on a coarse mask, in the photo's pixels."""
    cell = np.divide(size[::-1], blade.shape)
    return 2 * float(ndimage.distance_transform_edt(np.pad(blade, 1), cell).max())


def _is_blurred(photo: Image.Image, grey: Floats) -> bool:
    """Tell whether edges are soft in some direction, or too soft for a large photo's pixels."""
    fine, coarse = _slopes(grey, 1), _slopes(grey, 4)
    # A camera's shake spares the edges that run along it, so each direction is judged apart.
    for across, down in DIRECTIONS:
        sharp, soft = (np.abs(across * x + down * y).max() for x, y in (fine, coarse))
        if sharp < BLURRED * soft and soft > FAINT:
            return True
    scale = photo.width / grey.shape[1]
    if scale < 3:
        return False
    strongest = np.argsort(np.hypot(*fine), axis=None)[-1 : -SPOTS * 20 : -20]
    for y, x in zip(*np.unravel_index(strongest, grey.shape), strict=True):
        corner = np.clip(np.array([x, y]) * scale - 64, 0, np.subtract(photo.size, 128)).astype(int)
        spot = np.asarray(photo.crop(np.r_[corner, corner + 128].tolist()).convert("L"), np.float32)
        if np.hypot(*_slopes(spot, 2)).max() >= BLURRED * np.hypot(*_slopes(spot, 8)).max():
            return False
    return True


def _slopes(grey: Floats, scale: float) -> list[Floats]:
    return [ndimage.gaussian_filter(grey, scale, order) for order in ((0, 1), (1, 0))]
