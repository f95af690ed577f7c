"""The model that marks ice on whole frames. Predicting with it imports no torch."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cache
from itertools import groupby, islice
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
from PIL import Image

from windml.arrays import Array, Floats
from windml.core import model_file
from windml.core.loading import shipped_file
from windml.core.model_file import Arrays, State, take
from windml.core.runtime import Runtime
from windml.cores import count_cores, on_threads
from windml.datasets.images.decode import ImageLike, Images, list_images, open_image
from windml.datasets.images.pixels import resized
from windml.errors import check_range
from windml.files import PathLike
from windml.icing.finding.layout import DOUBTS, SQUARE, Verdict
from windml.icing.judgement import Judgement
from windml.icing.park import BACKGROUND, BLADE, ICE, UNUSABLE
from windml.icing.source import FrameSource
from windml.vision.labeller import Labeller
from windml.vision.samples.labels import Labels, choose
from windml.vision.samples.sources import fingerprints
from windml.vision.segmentation.segmenter import BladeSegmenter
from windml.vision.segmentation.tuned import with_kernels_as

if TYPE_CHECKING:
    from windml.icing.finding.search import Search
    from windml.icing.synthesis.synthesizer import IceSynthesizer

SHIPPED = shipped_file("windml.icing.finding")
SEGMENTER = "blades."  # The start of the names of its weights.


class IceFinder(Labeller):
    """Finds the blade in a whole frame, and marks which pixels on and beside it are ice.

    A frame is ``"background"``, ``"blade"`` or ``"ice"``. One that is covered, dark, fogged or
    unlike any in training is ``"unusable"``, and its classes get equal probabilities.
    `pretrained` knows no park, and `adapt` tunes it for yours.

    Parameters
    ----------
    steps : int
        Training steps, each of eight scenes. The segmenter takes as many, if there are masks.
    pretrained_ice : bool
        Whether `fit` starts from the shipped network. Without it, training takes hundreds of
        frames, thousands of steps and a GPU.
    device : {"auto", "cpu", "cuda"}
        Where to compute.
    random_state : int, optional
        Seed.

    Examples
    --------
    >>> from windml.icing import simulate_park
    >>> park, model = simulate_park(1), IceFinder.pretrained()
    >>> model.predict([park.blades[0], park.ice[0], park.ice[0] // 60]).tolist()
    ['blade', 'ice', 'unusable']
    >>> [found.marks.shape for found in model.judge(park.ice)]
    [(96, 128)]
    """

    source: ClassVar = FrameSource()
    frame_size: ClassVar = None  # It takes frames at their own resolution.
    labels_ = Labels(np.array([BACKGROUND, BLADE, ICE]))
    runtime_: Runtime[Search]
    _libraries = ("numpy", "torch", "timm")

    def __init__(
        self,
        *,
        steps: int = 150,
        pretrained_ice: bool = True,
        device: str = "auto",
        random_state: int | None = None,
    ) -> None:
        self.steps = steps
        self.pretrained_ice = pretrained_ice
        self.device = device
        self.random_state = random_state

    @classmethod
    def pretrained(cls) -> Self:
        """Return the model that ships with windml."""
        return cls.unpack(*_shipped())

    def fit(
        self,
        blades: Images,
        synthesizer: IceSynthesizer,
        masks: Images | BladeSegmenter | None = None,
        background: Images | None = None,
        *,
        tune_segmenter: bool = True,
    ) -> Self:
        """Learn from clean frames, to which ice and weather are added.

        Parameters
        ----------
        blades, masks, background
            As for `adapt`.
        synthesizer : IceSynthesizer
            A fitted one of the method ``"texture"``, which gives the ice its surface.
        tune_segmenter : bool
            Whether the segmenter learns from the masks. Its own can teach it nothing.
        """
        from windml.icing.finding.tuning import gather, tune

        check_range("steps", self.steps, 1)
        park, seed = gather(blades, synthesizer, masks, background), self._draw_seed()
        park.teaches_segmenter &= tune_segmenter
        runtime = self.pretrained().runtime_ if self.pretrained_ice else Runtime(_build)
        tune(runtime.edit(), park, self.steps, self.pretrained_ice, self._start_run(seed, None, ()))
        self.runtime_, self.classes_, self.scores_ = runtime, self.labels_.classes, {}
        self.seen_ = np.unique(fingerprints([*park.frames, *park.empty]))
        self.trained_on_ = {"blades": len(park.frames), "backgrounds": len(park.empty)}
        return self

    def judge(self, X: Images) -> Iterator[Judgement]:
        """Yield each frame's label, iced share and marks."""
        for verdict, size in self._search(list_images(X)):
            [label] = self._decide(verdict.probabilities[None]).tolist()
            if label == UNUSABLE:
                yield Judgement(note=DOUBTS[int(verdict.doubts[0] <= 1)])
                continue
            share = {ICE: float(verdict.share), BLADE: 0.0}.get(label, np.nan)
            marks = np.minimum(verdict.pasted(size), self.labels_.column(label))
            yield Judgement(label, float(verdict.probabilities[-1]), share, marks=marks)

    def iced_share(self, X: Images) -> Floats:
        """Measure the iced share of each frame's blade: 0 if it is clean, and NaN if unseen."""
        return np.array([found.share for found in self.judge(X)])

    def explain(self, X: Images, label: Hashable | None = None) -> Floats:
        """Show where the ice or the blade is; by default, that of each frame's label.

        Returns
        -------
        numpy.ndarray
            Heat of 0 or 1 on (frame, row, column), over the frame squeezed into a square.
        """
        heat = np.zeros((len(frames := list_images(X)), SQUARE, SQUARE), np.float32)
        for row, found in enumerate(self.judge(frames)):
            if found.marks is not None:
                wanted = found.marks == self.labels_.column(label or found.label)
                heat[row] = np.asarray(Image.fromarray(wanted).resize((SQUARE, SQUARE)))
        return heat

    def export_onnx(self, path: PathLike) -> None:
        """Write the whole search as one graph, as `windml.vision.export_onnx` describes."""
        from windml.icing.finding.export import write_graph

        self.check_fitted()
        write_graph(self.runtime_.standalone(), self.classes_.tolist(), path)

    @property
    def refusal(self) -> str:
        """The answer for a frame that cannot be judged."""
        return UNUSABLE

    @property
    def n_features_out_(self) -> int:
        """The features of `analyse`: the iced share, and how hidden and how strange a frame is."""
        return 1 + len(DOUBTS)

    def _search(self, frames: Iterable[ImageLike]) -> Iterator[tuple[Verdict, tuple[int, int]]]:
        def decode(frame: ImageLike) -> tuple[Array, Array]:
            image = open_image(frame)
            return np.asarray(image), resized(image, SQUARE)

        self.check_fitted()
        predict, waiting = self.runtime_.predictor(self.device), iter(frames)
        while batch := on_threads(decode, islice(waiting, 4 * count_cores())):
            for shape, alike in groupby(batch, lambda pair: pair[0].shape):
                outputs = predict([np.stack(part) for part in zip(*alike, strict=True)])
                for fields in zip(*outputs, strict=True):
                    yield Verdict(*fields), (shape[1], shape[0])

    def _computer(self) -> Callable[[Sequence[ImageLike]], tuple[Floats, Floats]]:
        def compute(frames: Sequence[ImageLike]) -> tuple[Floats, Floats]:
            found = [(v.probabilities, [v.share, *v.doubts]) for v, _ in self._search(frames)]
            probabilities, features = (np.array(part, float) for part in zip(*found, strict=True))
            return probabilities / probabilities.sum(1, keepdims=True), features

        return compute

    def _decide(self, probabilities: Floats) -> Array:
        plain = np.zeros(len(self.classes_))
        chosen = choose(np.asarray(probabilities), plain, plain, multilabel=False, refuses=True)
        return self.labels_.decode(chosen, UNUSABLE)

    def _get_state(self) -> tuple[State, Arrays]:
        graph, arrays = self.runtime_.pack()
        return {"graph": graph}, {**with_kernels_as(np.float16, arrays), "seen": self.seen_}

    def _set_state(self, state: State, arrays: Arrays) -> None:
        self.runtime_ = Runtime.unpack(_build, state["graph"], with_kernels_as(np.float32, arrays))
        self.seen_ = take(arrays, "seen", np.uint64, (None,))

    def save_shipped(self) -> None:
        """Replace the file in the package. It leaves out the segmenter, which ships already."""
        manifest, arrays = self.pack()
        own = {name: array for name, array in arrays.items() if not name.startswith(SEGMENTER)}
        model_file.write(SHIPPED, manifest, own)


def _build() -> Search:
    from windml.icing.finding.search import Search

    return Search()


@cache
def _shipped() -> tuple[State, Arrays]:
    segmenter = BladeSegmenter.pretrained().pack()[1]
    borrowed = {SEGMENTER + name: array for name, array in segmenter.items()}
    return model_file.read_manifest(SHIPPED), borrowed | model_file.read_arrays(SHIPPED)
