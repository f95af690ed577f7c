"""The masks of clean frames, from whichever source there is."""

from windml.arrays import Flags
from windml.datasets.images.decode import ImageLike, Images, is_path
from windml.datasets.labels.masks import read_masks
from windml.errors import InputError, counted, warn
from windml.icing.masks.unlabelled import find_masks
from windml.vision.segmentation.segmenter import BladeSegmenter


def blade_masks(
    blades: list[ImageLike], masks: Images | BladeSegmenter | None, background: Images | None = None
) -> list[Flags]:
    """Read masks, or get them from a segmenter, by default the shipped one, which may miss some.

    If it misses all, as for an unusual view, `find_masks` compares them with the backgrounds.
    """
    if masks is not None and not isinstance(masks, BladeSegmenter):
        return read_masks(masks, blades)
    found = (masks or BladeSegmenter.pretrained()).predict(blades)
    if background is not None and not any(mask.any() for mask in found):
        found = find_masks(blades, background)
    missed = [b if is_path(b) else f"image {n}" for n, b in enumerate(blades) if not found[n].any()]
    if len(missed) == len(blades):
        raise InputError("No blade was found in any of the blade images. Give masks.")
    if missed:
        warn(f"No blade was found in {counted(len(missed), 'frame')}, such as {missed[0]}.")
    return found
