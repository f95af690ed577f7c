"""The classifier of camera frames."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from windml import weighting
from windml.arrays import Floats
from windml.core.model_file import Arrays, State, take
from windml.core.run import Run
from windml.datasets.images.decode import Images
from windml.errors import InputError
from windml.icing.judgement import Judgement
from windml.icing.park import BACKGROUND, ICE, UNUSABLE
from windml.icing.source import FrameSource
from windml.vision.analysis import Analysis
from windml.vision.classifier import DEFAULT_NETWORK, ImageClassifier
from windml.vision.recipe import Recipe

if TYPE_CHECKING:
    from torch import nn

    from windml.vision.learners.examples import Examples, Learner
    from windml.vision.learners.teaching import Validation
    from windml.vision.networks.prepare import Preparation


class IceDetector(ImageClassifier):
    """Tells ``"background"``, ``"blade"`` and ``"ice"`` apart. It classifies the squeezed frame.

    A frame that is much darker than any in training, or grey and much flatter than those with a
    blade, is called ``"unusable"``, and its classes get equal probabilities.

    Parameters
    ----------
    network, image_size, pretrained, recipe, class_weight, device, random_state
        As for `windml.vision.ImageClassifier`. ``IceDetector.paper()`` trains all of MobileNetV2
        by the paper's schedule, or with ``frozen=True`` only its last layer.
    augmentation : {"default", "rotation", None}
        The second is the paper's, by up to a tenth of a turn.

    Examples
    --------
    >>> from windml.icing import simulate_park
    >>> park = simulate_park(6)
    >>> model = IceDetector.paper(image_size=32, frozen=True).fit(park.test, park.test_labels)
    >>> model.predict(park.blades[:1] // 20).tolist()
    ['unusable']
    """

    source: ClassVar = FrameSource()
    share_: Floats | None  # The weights of a regression on the features, and its intercept.
    _paper_settings: ClassVar = {
        "network": "mobilenetv2_100.ra_in1k",
        "augmentation": "rotation",
        "recipe": Recipe(30, 16, 0.0015, "sgd", decay=(0.94, 3), validation=0),
    }

    def __init__(
        self,
        network: str = DEFAULT_NETWORK,
        *,
        image_size: int = 224,
        pretrained: bool = True,
        recipe: Recipe | None = None,
        augmentation: str | None = "default",
        class_weight: weighting.ClassWeight = None,
        device: str = "auto",
        random_state: int | None = None,
    ) -> None:
        super().__init__(
            network,
            image_size=image_size,
            pretrained=pretrained,
            recipe=recipe,
            class_weight=class_weight,
            device=device,
            random_state=random_state,
        )
        self.augmentation = augmentation

    def fit_share(self, iced: Images, shares: ArrayLike) -> Self:
        """Learn to estimate the iced share of a blade from iced frames, as `adapt` does."""
        from sklearn.linear_model import Ridge

        from windml.vision.learners.features import pooled_features
        from windml.vision.networks.prepare import PreparedSet

        self.check_fitted()
        pipeline = self.runtime_.module
        samples = PreparedSet(pipeline.preparation, self.source.list(iced))
        features = pooled_features(pipeline, samples, np.arange(len(samples)), self.device)
        scale = features.std(0) + 1e-4
        ridge = Ridge(features.shape[1] / 4).fit(features / scale, shares)
        self.share_ = np.r_[ridge.coef_ / scale, ridge.intercept_].astype(np.float32)
        return self

    def iced_share(self, X: Images) -> Floats:
        """Estimate the iced share of each frame's blade: 0 if it is clean, and NaN if unseen."""
        self.check_fitted()
        if self.share_ is None:
            raise InputError(
                "This model has not learned shares. Make it with adapt, or use fit_share."
            )
        return np.concatenate([self.shares(batch) for batch in self.analyse(X)])

    def judge(self, X: Images) -> Iterator[Judgement]:
        """Yield each frame's label and iced share."""
        column = self.labels_.column(ICE)
        for batch in self.analyse(X):
            labels, shares = self.decide(batch.probabilities).tolist(), self.shares(batch)
            for label, iced, share in zip(
                labels, batch.probabilities[:, column], shares, strict=True
            ):
                unusable = label == UNUSABLE
                yield (
                    Judgement(note="dark or fogged") if unusable else Judgement(label, iced, share)
                )

    @property
    def frame_size(self) -> int:
        """The side below which frames must not be shrunk before they are judged."""
        return 2 * self.image_size

    def shares(self, analysis: Analysis) -> Floats:
        """Return `iced_share` for a result of `analyse`; NaN for ice if shares were not learned."""
        labels, iced = self.decide(analysis.probabilities), np.array(np.nan)
        if self.share_ is not None:
            iced = (analysis.features @ self.share_[:-1] + self.share_[-1]).clip(0.05, 1)
        unseen = np.isin(labels, [BACKGROUND, UNUSABLE])
        return np.select([labels == ICE, unseen], [iced, np.nan], 0.0)

    @property
    def refusal(self) -> str:
        """The answer for a frame that is too dark or too foggy."""
        return UNUSABLE

    def _make_preparation(self, network: nn.Module) -> Preparation:
        from windml.icing.prepare import Frames
        from windml.vision.networks.backbones import statistics

        super()._make_preparation(network)
        return Frames(self.image_size, statistics(network), self.augmentation)

    def _learn(self, examples: Examples, run: Run, learner: Learner | None) -> Validation | None:
        from windml.icing.prepare import Frames

        held = super()._learn(examples, run, learner)
        batches = np.array_split(np.arange(len(examples)), 1 + len(examples) // 64)
        with_blade = examples.targets @ (self.classes_ != BACKGROUND) > 0
        frames = self.runtime_.edit().preparation
        if isinstance(frames, Frames):  # A subclass may prepare in its own way.
            frames.fit_limits(map(examples.samples.take, batches), with_blade)
        self.share_ = None
        return held

    def _get_state(self) -> tuple[State, Arrays]:
        state, arrays = super()._get_state()
        return state, arrays if self.share_ is None else {**arrays, "share": self.share_}

    def _set_state(self, state: State, arrays: Arrays) -> None:
        super()._set_state(state, arrays)
        width = self.n_features_out_ + 1
        self.share_ = take(arrays, "share", np.float32, (width,)) if "share" in arrays else None
