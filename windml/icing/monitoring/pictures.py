"""The frames that a report shows. Their number grows with the logarithm of an event's length."""

import io
from dataclasses import replace

import numpy as np
from PIL import Image, ImageOps

from windml.icing.judgement import Judgement
from windml.icing.park import BLADE, ICE

SIZE = (540, 400)
THAWED = 3  # Clean frames, after which ice counts as new.


class Album:
    """Keeps the first iced frames of a spell, and ever fewer of the later ones, in ``pictures``."""

    def __init__(self) -> None:
        self.pictures: dict[int, bytes] = {}
        self._iced = self._clean = 0

    def see(self, row: int, image: Image.Image | None, found: Judgement) -> None:
        """Take the next frame."""
        if found.label == BLADE:
            self._clean += 1
            self._iced *= self._clean < THAWED
        elif found.label == ICE and image is not None:
            self._iced, self._clean = self._iced + 1, 0
            if self._iced.bit_count() <= 2:
                _picture(image, found).save(file := io.BytesIO(), "jpeg", quality=88)
                self.pictures[row] = file.getvalue()


def _picture(image: Image.Image, found: Judgement) -> Image.Image:
    """Return the ice and its surroundings, as they are and outlined."""
    if found.marks is None:
        return ImageOps.contain(image, SIZE)
    points = np.argwhere(found.marks == 2)[:, ::-1]
    margin = np.ptp(points, axis=0).max() // 8 + 60
    left, top = (points.min(0) - margin).clip(0).tolist()
    right, bottom = (points.max(0) + margin).clip(max=image.size).tolist()
    plain = ImageOps.contain(image.crop((left, top, right, bottom)), SIZE)
    pair = Image.new("RGB", (2 * plain.width + 6, plain.height), "white")
    pair.paste(plain)
    outlined = replace(found, marks=found.marks[top:bottom, left:right]).outline(plain)
    pair.paste(outlined, (plain.width + 6, 0))
    return pair
