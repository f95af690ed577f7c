"""Stand-ins that go by colour, so that the right findings are known to the pixel."""

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage
from sklearn.base import BaseEstimator

from windml.datasets import read_boxes

COLOURS = {"crack": (255, 0, 0), "oil": (0, 0, 255), "unfamiliar": (255, 0, 255)}
PROBABILITIES = {"crack": 0.7, "oil": 0.9, "unfamiliar": 0.5}
CRACK, OIL, BURN = (40, 100, 100, 110), (200, 90, 230, 130), (130, 120, 143, 133)


def photo(seed=0, blade=True, **marks):
    """A grey band over a meadow, with a patch of each mark's colour."""
    grass = np.random.default_rng(seed).integers(0, 60, (240, 320, 1)) + np.array([30, 90, 20])
    image = Image.fromarray(grass.astype(np.uint8))
    if blade:
        ImageDraw.Draw(image).rectangle((0, 80, 320, 160), (205, 205, 205))
    for label, box in marks.items():
        image.paste(COLOURS[label], box)
    return image


class GreenScreen:
    """Takes all that is not green for blade."""

    def predict_proba(self, photos):
        red, green, blue = np.asarray(photos[0].reduce(4), float).transpose(2, 0, 1)
        return [((green < 1.2 * red) | (green < 1.2 * blue)).astype(float)]


class ColourDetector(BaseEstimator):
    classes_ = np.array(["crack", "oil"])

    def check_fitted(self):
        pass

    def __sklearn_is_fitted__(self):
        return hasattr(self, "boxes_")

    def fit(self, boxes, checkpoint=None):
        self.boxes_ = read_boxes(boxes)
        return self

    def search(self, photo, blade, threshold):
        return [
            {"label": label, "probability": PROBABILITIES[label]}
            | {"box": (across.start, down.start, across.stop, down.stop)}
            for label, colour in COLOURS.items()
            for down, across in ndimage.find_objects(
                ndimage.label((np.asarray(photo) == colour).all(-1))[0]
            )
            if PROBABILITIES[label] >= (threshold or 0)
        ]
