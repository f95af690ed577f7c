"""What `IceFinder.fit` does with a park's frames."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from windml.arrays import Array, Flags, Floats
from windml.core.run import Run
from windml.datasets.images.decode import ImageLike, Images, image_size, list_images
from windml.datasets.images.pixels import resized
from windml.errors import InputError
from windml.icing.finding.layout import SQUARE
from windml.icing.finding.learning import learn_afresh, learn_park
from windml.icing.finding.scenes import IceScenes
from windml.icing.finding.search import Search
from windml.icing.masks.choice import blade_masks
from windml.icing.synthesis.synthesizer import IceSynthesizer
from windml.vision.segmentation.scenes import Scene, reduced
from windml.vision.segmentation.segmenter import BladeSegmenter
from windml.vision.segmentation.tuned import TunedNetwork

MAX_PIXELS = 250e6  # Of all frames in memory, at five bytes each.


@dataclass
class Material:
    """Clean frames with their masks, frames with no blade, and textures of ice."""

    frames: list[ImageLike]
    masks: list[Flags]
    teaches_segmenter: bool
    empty: list[ImageLike]
    textures: list[Floats]


def gather(
    blades: Images,
    synthesizer: IceSynthesizer,
    masks: Images | BladeSegmenter | None,
    background: Images | None,
) -> Material:
    """Check and read what a user gave."""
    synthesizer.check_fitted()
    if not len(synthesizer.textures_):
        raise InputError("An IceFinder needs a synthesizer whose method is 'texture'.")
    if not (frames := list_images(blades)):
        raise InputError("There are no frames of clean blades. Give some of the park's own.")
    empty = [] if background is None else list_images(background)
    marked = blade_masks(frames, masks, background)
    textures = [*synthesizer.textures_, *map(_as_texture, synthesizer.styles_)]
    return Material(frames, marked, masks is not None, empty, textures)


def _as_texture(photo: Array) -> Floats:
    """Mirror an ice photo so that it tiles. It has larger crystals than a learned texture keeps."""
    grey = photo.mean(2, dtype=np.float32)
    detail = grey - ndimage.gaussian_filter(grey, 20)
    detail = np.pad(detail, [(0, side) for side in detail.shape], "symmetric")
    return detail / (detail.std() + 1e-3)


def tune(search: Search, park: Material, steps: int, knows_ice: bool, run: Run) -> None:
    """Train the search's networks in place."""
    # Where the segmenter has missed the blade, an empty mask would teach that it is none.
    pairs = [pair for pair in zip(park.frames, park.masks, strict=True) if pair[1].any()]
    pairs += [(frame, np.zeros((8, 8), bool)) for frame in park.empty]
    scenes = IceScenes([_shrunk(*pair, MAX_PIXELS / len(pairs)) for pair in pairs], park.textures)
    segmenter = BladeSegmenter.pretrained().set_params(
        steps=steps, device=run.device, random_state=run.seed
    )
    if park.teaches_segmenter and knows_ice:
        photos, masks = zip(*scenes.frames, strict=True)
        segmenter.fit(photos, [np.asarray(mask) > 127 for mask in masks])
    assert isinstance(segmenter.method_, TunedNetwork)
    search.blades.load_state_dict(segmenter.method_.network.state_dict())
    if knows_ice:
        squares = [resized(photo, SQUARE) for photo, _ in scenes.frames]
        learn_park(search.ice, scenes, squares, steps, run)
    else:
        search.ice.load_state_dict(learn_afresh(search.blades, scenes, steps, run).state_dict())


def _shrunk(frame: ImageLike, mask: Flags, most: float) -> Scene:
    width, height = image_size(frame)
    scale = min(np.sqrt(min(most, 2.1e6) / (width * height)), 1)
    return reduced(frame, mask, (round(width * scale), round(height * scale)))
