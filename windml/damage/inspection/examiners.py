"""Examining one photo, with a detector or with a classifier."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

import numpy as np
from PIL import Image

from windml.arrays import Flags
from windml.damage.findings import UNFAMILIAR, Finding
from windml.damage.inspection import quality
from windml.damage.inspection.blades import find_blade
from windml.damage.inspection.search import BoxFinder, TileClassifier, TileFinding, search_tiles
from windml.damage.inspection.tiles import is_one_tile, lay_tiles
from windml.datasets.images.decode import Box
from windml.errors import MissingDataError, warn

HAS_FINDINGS, CLEAR, NOT_EXAMINED = "has findings", "clear", "not examined"
NO_BLADE = "No blade was found, so the whole photo was searched."
KNOWN_ONLY = "Only the model's own classes were looked for, and no other damage."
DETECTOR_SIDE = 224  # Pixels along a photo's longer side, under which a detector sees too little.
COVERED = 0.5  # The share of a box that lies in other findings, if it is the same damage.


@dataclass
class Examination:
    """What one photo showed."""

    findings: list[Finding] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)  # Why it cannot be called clear.
    blade_found: bool | None = None  # None if none was looked for.
    searched: Flags = field(default_factory=lambda: np.zeros((1, 1), bool))  # At any resolution.
    tiles: int = 0
    tiled: Sequence[TileFinding] = ()  # The first findings, which are a classifier's.

    @property
    def status(self) -> str:
        """A finding stands whatever the doubts, but the lack of one does not."""
        if self.findings:
            return HAS_FINDINGS
        return NOT_EXAMINED if self.doubts else CLEAR


class Examiner(ABC):
    """Checks a photo, finds its blade, and has a model search it."""

    classes: list[Hashable]

    def __init__(self, threshold: float | None, skip: bool) -> None:
        self.limits: list[str] = []
        self._threshold, self._skip = threshold, skip

    def examine(self, photo: Image.Image) -> Examination:
        """Return the findings, and whatever speaks against calling the photo clear."""
        grey, result, blade = quality.survey(photo), Examination(), None
        if reason := quality.why_empty(grey):
            return Examination(doubts=[reason])
        if self._skip and not self._is_close_up(photo):
            blade = find_blade(photo)
            result.blade_found = blade is not None
        if reason := quality.why_doubtful(photo, grey, blade):
            result.doubts.append(reason)
        if result.blade_found is False:
            result.doubts.append(NO_BLADE)
        if max(photo.size) < self._least_side():
            result.doubts.append("The photo is too small.")
        result.searched = np.ones((1, 1), bool) if blade is None else blade
        self._search(photo, blade, result)
        return result

    def _is_close_up(self, photo: Image.Image) -> bool:
        return False

    @abstractmethod
    def _least_side(self) -> int:
        """Return the longer side that a photo needs in order to be called clear."""

    @abstractmethod
    def _search(self, photo: Image.Image, blade: Flags | None, result: Examination) -> None:
        """Fill in the findings."""


class BoxExaminer(Examiner):
    """Examines with a detector."""

    def __init__(self, model: BoxFinder, threshold: float | None, skip: bool) -> None:
        super().__init__(threshold, skip)
        self._model, self.classes = model, model.classes_.tolist()

    def _least_side(self) -> int:
        return DETECTOR_SIDE

    def _search(self, photo: Image.Image, blade: Flags | None, result: Examination) -> None:
        result.findings = self._model.search(photo, blade, self._threshold)


class TileExaminer(Examiner):
    """Examines with a classifier, and with a detector for the damage that it never learned."""

    def __init__(
        self,
        model: TileClassifier,
        threshold: float | None,
        skip: bool,
        tile_size: int | None,
        unfamiliar: bool,
    ) -> None:
        self.classes = model.classes_[model.damage_columns(required=True)].tolist()
        super().__init__(threshold, skip)
        width, height = (tile_size, tile_size) if tile_size else model.trained_on_["image_size"]
        self._model, self._tile, self._unfamiliar = model, (width, height), unfamiliar
        self._detector: BoxFinder | None = None
        if not unfamiliar:
            self.limits.append(KNOWN_ONLY)

    def _is_close_up(self, photo: Image.Image) -> bool:
        return is_one_tile(photo, self._tile)

    def _least_side(self) -> int:
        return min(max(self._tile) // 2, DETECTOR_SIDE)

    def _search(self, photo: Image.Image, blade: Flags | None, result: Examination) -> None:
        layout = lay_tiles(photo, self._tile, blade)
        result.tiles = len(layout.windows)
        result.tiled = search_tiles(self._model, photo, layout.windows, self._threshold)
        result.findings = list(result.tiled)
        if not self._unfamiliar or max(photo.size) < DETECTOR_SIDE:
            return
        marks = self._detect(photo, blade)
        if marks is None:
            result.doubts.append(KNOWN_ONLY)
        for mark in marks or []:
            if sum(_share_in(mark["box"], each["box"]) for each in result.tiled) < COVERED:
                result.findings.append({**mark, "label": UNFAMILIAR})

    def _detect(self, photo: Image.Image, blade: Flags | None) -> list[Finding] | None:
        """Return the general detector's findings, or None if it cannot be downloaded."""
        if KNOWN_ONLY in self.limits:
            return None
        try:
            if self._detector is None:
                self._detector = self._model.general_detector()
            return self._detector.search(photo, blade, None)
        except MissingDataError as error:
            self.limits.append(KNOWN_ONLY)
            warn(
                f"{KNOWN_ONLY} So no photo is called clear, unless you accept that with "
                f"unfamiliar=False (--no-unfamiliar). {error}"
            )
            return None


def _share_in(box: Box, other: Box) -> float:
    overlap = np.minimum(box[2:], other[2:]) - np.maximum(box[:2], other[:2])
    return float(overlap.clip(0).prod() / max((box[2] - box[0]) * (box[3] - box[1]), 1))
