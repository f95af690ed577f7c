"""The blade segmenter, which ships trained and can be tuned on a few masks."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from functools import cache
from typing import TYPE_CHECKING, Self, TypeAlias

import numpy as np
from PIL import Image
from scipy.special import expit

from windml.arrays import Flags, Floats
from windml.core.estimator import Model
from windml.core.loading import load, shipped_file
from windml.core.model_file import Arrays, State
from windml.datasets.images.decode import ImageLike, Images, image_size, list_images
from windml.datasets.labels.masks import read_masks
from windml.errors import check_range
from windml.vision.segmentation.tuned import TunedNetwork

if TYPE_CHECKING:
    from windml.vision.segmentation.frozen import FrozenEncoder

Method: TypeAlias = "TunedNetwork | FrozenEncoder"
SHIPPED, FROM_IMAGENET = "blades", "blades.imagenet"


class BladeSegmenter(Model):
    """Marks the blades in a photo. Towers, nacelles and hubs are not blade; damage is.

    `pretrained` needs no masks, and `fit` tunes that network on yours.

    Parameters
    ----------
    network : str
        What `fit` starts from. ``"blades"`` is the shipped network. ``"blades.imagenet"`` is
        that network before it saw a blade, which needs hundreds of masks and thousands of steps.
        Any timm name gives a small decoder on that network, which stays as it is.
    image_size : int, optional
        The side of the square into which a photo is squeezed: 320, or 448 for a timm name.
    steps : int
        Training steps, each of a few scenes that are made from the photos.
    device : {"auto", "cpu", "cuda"}
        Where to compute.
    random_state : int, optional
        Seed.

    Examples
    --------
    >>> import windml
    >>> park = windml.icing.simulate_park(n_blades=4)
    >>> model = BladeSegmenter.pretrained()
    >>> model.predict(park.blades)[0].shape, model.predict_proba(park.blades)[0].shape
    ((96, 128), (320, 320))
    >>> tuned = BladeSegmenter(image_size=64, steps=2).fit(park.blades, park.masks)
    """

    _libraries = ("numpy", "torch", "timm")
    method_: Method

    def __init__(
        self,
        network: str = SHIPPED,
        *,
        image_size: int | None = None,
        steps: int = 600,
        device: str = "auto",
        random_state: int | None = None,
    ) -> None:
        self.network = network
        self.image_size = image_size
        self.steps = steps
        self.device = device
        self.random_state = random_state

    @classmethod
    def pretrained(cls) -> Self:
        """Return the model that ships with windml. Its file is read once in a process."""
        shipped = _shipped()
        model = cls(**shipped.get_params())
        model.method_ = shipped.method_  # Shared, as `fit` replaces it and never changes it.
        model.scores_, model.trained_on_ = deepcopy((shipped.scores_, shipped.trained_on_))
        return model

    def fit(self, X: Images, masks: Images) -> Self:
        """Learn from photos and their masks, which are given as to `windml.datasets.read_masks`.

        Each fit starts afresh from ``network``. It takes up to 1,000 photos, or 100 for a timm
        name.
        """
        return self._learn(X, masks, self._untrained)

    def partial_fit(self, X: Images, masks: Images) -> Self:
        """Learn as `fit` does, but go on from what this model has learned."""
        if not hasattr(self, "method_"):
            return self.fit(X, masks)
        before = self.trained_on_["frames"]
        self._learn(X, masks, lambda seed: self._unpacked(*self.method_.pack()))
        self.trained_on_ = {"frames": before + self.trained_on_["frames"]}
        return self

    def predict(self, X: Images) -> list[Flags]:
        """Return each photo's mask, as booleans of its size."""
        frames = list_images(X)
        pairs = zip(self._logits(frames), frames, strict=True)
        return [_stretched(logits, image_size(frame)) > 0 for logits, frame in pairs]

    def predict_proba(self, X: Images) -> list[Floats]:
        """Return each photo's probabilities of blade, as a small float32 map.

        A map covers the whole upright photo. It is a square of ``image_size``, or of half that
        for a timm name.
        """
        return [expit(logits) for logits in self._logits(list_images(X))]

    def _learn(self, X: Images, masks: Images, start: Callable[[int], Method]) -> Self:
        check_range("steps", self.steps, 1)
        frames, size, seed = list_images(X), self.side, self._draw_seed()
        marked = read_masks(masks, frames, allow_empty=True)
        if not any(mask.any() for mask in marked):
            read_masks(masks, frames)
        method = start(seed)
        chosen = np.random.default_rng(seed).permutation(len(frames))[: method.max_frames]
        frames, marked = [frames[row] for row in chosen], [marked[row] for row in chosen]
        method.learn(frames, marked, size, self.steps, self._start_run(seed, None, ()))
        self.method_, self.scores_ = method, {}
        self.trained_on_ = {"frames": len(chosen)}
        return self

    @property
    def side(self) -> int:
        """The ``image_size`` that is in force."""
        if self.image_size is None:
            return 320 if self.network in (SHIPPED, FROM_IMAGENET) else 448
        check_range("image_size", self.image_size, 32, 2048)
        return self.image_size

    def _logits(self, frames: Sequence[ImageLike]) -> Iterator[Floats]:
        self.check_fitted()
        return self.method_.logits(frames, self.side, self.device)

    def _untrained(self, seed: int) -> Method:
        if self.network == SHIPPED:
            return TunedNetwork.unpack(*_shipped().method_.pack())
        if self.network == FROM_IMAGENET:
            return TunedNetwork.from_imagenet(seed)
        from windml.vision.segmentation.frozen import FrozenEncoder

        return FrozenEncoder(self.network, self.side, True, seed)

    def _unpacked(self, state: State, arrays: Arrays) -> Method:
        if "graph" in state:
            return TunedNetwork.unpack(state, arrays)
        from windml.vision.segmentation.frozen import FrozenEncoder

        return FrozenEncoder.unpack(self.network, self.side, arrays)

    def _get_state(self) -> tuple[State, Arrays]:
        return self.method_.pack()

    def _set_state(self, state: State, arrays: Arrays) -> None:
        self.method_ = self._unpacked(state, arrays)


@cache
def _shipped() -> BladeSegmenter:
    return load(shipped_file("windml.vision.segmentation"))


def _stretched(logits: Floats, size: tuple[int, int]) -> Floats:
    """Interpolate a map bilinearly. Unlike ``resize``, this does not blur one that shrinks."""
    whole = (0, 0, *logits.shape[::-1])
    image = Image.fromarray(logits)
    return np.asarray(
        image.transform(size, Image.Transform.EXTENT, whole, Image.Resampling.BILINEAR)
    )
