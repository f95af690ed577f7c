"""What all models share that give each image a label."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from windml.arrays import Array, Floats, Rows
from windml.core.estimator import Model
from windml.datasets.images.decode import ImageLike, Images
from windml.errors import OnError
from windml.vision.analysis import Analysis, in_batches
from windml.vision.samples.labels import GivenLabels, Labels
from windml.vision.samples.sources import PhotoSource, Source

Computer = Callable[[Sequence[ImageLike]], tuple[Floats, Floats]]


class Labeller(Model):
    """Streams samples through a subclass's computation, and turns probabilities into labels."""

    source: ClassVar[Source] = PhotoSource()
    labels_: Labels
    seen_: NDArray[np.uint64]  # The fingerprints of the training samples.

    def analyse(self, X: Images, on_error: OnError | None = None) -> Iterator[Analysis]:
        """Yield the rows, probabilities and features of each batch, and at least one batch.

        Parameters
        ----------
        X : path or sequence
            Samples, or a folder of them.
        on_error : callable, optional
            Gets the error for each sample that cannot be read, and lets the rest go on.
        """
        self.check_fitted()
        batch = None
        for batch in in_batches(self._computer(), self.source.list(X), on_error):
            yield batch
        if batch is None:
            widths = len(self.classes_), self.n_features_out_
            yield Analysis(np.arange(0), *(np.empty((0, width)) for width in widths))

    def predict_proba(self, X: Images) -> Floats:
        """Return each class's probability, for images or for a folder of them."""
        return np.concatenate([batch.probabilities for batch in self.analyse(X)])

    def predict(self, X: Images) -> Array:
        """Return each image's label, in the form in which labels were given."""
        return self.label(X)[1]

    def label(self, X: Images, on_error: OnError | None = None) -> tuple[Rows, Array]:
        """Return the positions of the samples that can be read, and their labels.

        ``on_error`` is as for `analyse`.
        """
        self.check_fitted()
        samples = self.source.list(X)
        batches = in_batches(self._label_computer(len(samples)), samples, on_error)
        nothing = np.arange(0), np.empty((0, len(self.classes_)))
        parts = [nothing, *((batch.rows, batch.probabilities) for batch in batches)]
        rows, probabilities = map(np.concatenate, zip(*parts, strict=True))
        return rows, self.decide(probabilities)

    def decide(self, probabilities: Floats) -> Array:
        """Turn the result of `predict_proba` into that of `predict`."""
        self.check_fitted()
        return self._decide(probabilities)

    def score(self, X: Images, y: GivenLabels, sample_weight: ArrayLike | None = None) -> float:
        """Return the share of the images whose labels are wholly right."""
        chosen, actual = (self.labels_.encode(each, self.refusal) for each in (self.predict(X), y))
        weights = None if sample_weight is None else np.asarray(sample_weight, float)
        return float(np.average((chosen == actual).all(1), weights=weights))

    @property
    def refusal(self) -> str | None:
        """The answer for a sample that deserves no class, if the model refuses any."""
        return None

    @property
    @abstractmethod
    def n_features_out_(self) -> int:
        """The number of features that `analyse` gives."""

    @abstractmethod
    def _computer(self) -> Computer:
        """Return a function from a batch of samples to its probabilities and features."""

    def _label_computer(self, count: int) -> Computer:
        """As `_computer`, for so many samples of which only the labels have to be exact."""
        return self._computer()

    @abstractmethod
    def _decide(self, probabilities: Floats) -> Array:
        """Return the labels for some probabilities."""
