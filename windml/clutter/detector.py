"""From scans and turbine positions to a detector, and from a sweep to its clutter."""

import copy
from collections.abc import Iterable
from typing import ClassVar, Self

import numpy as np
import xarray as xr

from windml.clutter.correction.estimator import ClutterEstimator, shipped_estimator
from windml.clutter.grid import REACH
from windml.clutter.io.read import GRID, Scan, Scans, as_sweep
from windml.clutter.io.turbines import TurbineSource, as_turbines
from windml.clutter.labels import LabelledScan, label_scans, warn_if_out_of_range
from windml.clutter.method import Method, Settings
from windml.clutter.network.gate_method import GateMethod
from windml.clutter.network.gates import FIRST_RANGE, GATE
from windml.clutter.paper.block_method import CLASSIFIERS, BlockMethod
from windml.core.estimator import Model, all_or_nothing
from windml.core.loading import load, shipped_file
from windml.core.model_file import Arrays, State
from windml.datasets.tables.read import TableSource
from windml.errors import InputError, check_choice, check_range
from windml.weighting import ClassWeight

METHODS: dict[str, type[Method]] = {
    "network": GateMethod,
    **dict.fromkeys(CLASSIFIERS, BlockMethod),
}


class ClutterDetector(Model):
    """Find wind-turbine clutter in a sweep.

    ``ClutterDetector.pretrained()`` needs no training. To train, give scans and the positions of
    turbines, which label them. Detection needs no turbine table.

    Parameters
    ----------
    method : {"network", "forest", "fuzzy", "cnn"}
        A network on gates and their surroundings, which copes with missing data; or the paper's
        `ClutterForest`, `FuzzyClutterRules` or `ClutterCNN`, on balanced, complete blocks.
    threshold : float, optional
        The probability above which a gate is flagged. By default, the method's own.
    steps : int
        The network's training steps.
    search : bool
        Whether the forest finds its settings by grid search.
    importance : {"impurity", "permutation"}
        How the forest ranks the features.
    max_blocks : int
        For the paper's methods, the most training blocks of each class, which bounds the memory.
        The network draws up to 150 of the scans.
    class_weight : dict or str, optional
        Weights for the classes False and True, which apply after any balancing.
    device : {"auto", "cpu", "cuda"}
        Where the network trains.
    random_state : int, optional
        Seed.

    Attributes
    ----------
    threshold_ : float
        The threshold in use.

    Examples
    --------
    >>> from windml.clutter import simulate_scans
    >>> scans, turbines = simulate_scans(2)
    >>> detector = ClutterDetector.paper(random_state=0).fit(scans[0], turbines)
    >>> bool(detector.detect(scans[1])["mask"].any())
    True
    """

    _paper_settings: ClassVar = {"method": "forest"}

    def __init__(
        self,
        method: str = "network",
        *,
        threshold: float | None = None,
        steps: int = 1500,
        search: bool = False,
        importance: str = "impurity",
        max_blocks: int = 50_000,
        class_weight: ClassWeight = None,
        device: str = "auto",
        random_state: int | None = None,
    ) -> None:
        self.method = method
        self.threshold = threshold
        self.steps = steps
        self.search = search
        self.importance = importance
        self.max_blocks = max_blocks
        self.class_weight = class_weight
        self.device = device
        self.random_state = random_state

    @classmethod
    def pretrained(cls) -> Self:
        """Return the network that ships with windml, trained on NEXRAD scans."""
        return load(shipped_file("windml.clutter.network"))

    @property
    def classifier_(self) -> Model | None:
        """For the paper's methods, the fitted model of blocks."""
        return self.method_.classifier

    def fit(self, scans: Scans, turbines: TableSource) -> Self:
        """Learn what turbines look like.

        Parameters
        ----------
        scans : iterable
            Paths of files or folders, or sweeps. They are read one at a time.
        turbines : pandas.DataFrame or path
            As for `read_turbines`. In a scikit-learn pipeline, they take the place of ``y``.
        """
        return self.fit_labelled(label_scans(scans, turbines))

    @all_or_nothing
    def fit_labelled(self, scans: Iterable[LabelledScan]) -> Self:
        """Learn from scans that have their labels, which the folds of `evaluate` share."""
        self.method_ = self.new_method()
        training = self.method_.fit(scans, self._start_run(self._draw_seed(), None, ()))
        self.classes_, self.threshold_ = np.array([False, True]), training.threshold
        self.trained_on_ = {"blocks": training.blocks, "scans": training.scans}
        return self

    def detect(
        self,
        sweep: Scan,
        turbines: TurbineSource | None = None,
        *,
        estimator: ClutterEstimator | None = None,
    ) -> xr.Dataset:
        """Assess a sweep.

        Parameters
        ----------
        sweep : xarray.Dataset or path
            A sweep, or anything that `read_sweep` takes.
        turbines : pandas.DataFrame or path, optional
            Known turbines. Only gates at and behind them are then flagged, one by one, if they
            are spoilt in this scan. The paper's methods make no use of them.
        estimator : ClutterEstimator, optional
            What judges the gates at turbines. By default the pretrained one.

        Returns
        -------
        xarray.Dataset
            ``probability`` and the boolean ``mask``, on the sweep's grid. Where a gate is not
            assessed, its probability is NaN and its mask False. The network assesses from 2 to
            230 km, and the paper's methods the blocks with data at every gate. Turbines add
            the ``excess`` of each flagged gate: the decibels that `repair` takes away.

        Warns
        -----
        windml.errors.DataWarning
            If none of the turbines is in range.
        """
        self.check_fitted()
        sweep = as_sweep(sweep)
        threshold = self.threshold_ if self.threshold is None else self.threshold
        check_range("threshold", threshold, 0, 1)
        with_table = {}
        if self.method_.judges_gates and turbines is not None:
            warn_if_out_of_range(sweep, table := as_turbines(turbines))
            estimator = estimator or shipped_estimator()
            if self.threshold is not None:
                estimator = copy.copy(estimator).set_params(threshold=self.threshold)
            estimate, threshold = estimator.estimate(sweep, table), estimator.threshold
            assessed = (sweep["range"] >= FIRST_RANGE - GATE / 2) & (sweep["range"] <= REACH)
            probability = estimate["probability"].where(assessed).values
            with_table["excess"] = estimate["excess"].where(probability > threshold).variable
        else:
            probability = self.method_.assess(sweep)
        about_probability = {"long_name": "Probability of wind-turbine clutter", "units": "1"}
        about_mask = {"long_name": "Wind-turbine clutter", "threshold": threshold}
        return xr.Dataset(
            {
                "probability": (GRID, probability, about_probability),
                "mask": (GRID, probability > threshold, about_mask),
                **with_table,
            },
            sweep.drop_vars(["nyquist_velocity", "scanned_above"], errors="ignore").coords,
            {**sweep.attrs, "method": self.method_.settings.method},
        )

    def read(self, scan: Scan) -> xr.Dataset:
        """Read a scan, and check that it has the moments that training needs."""
        sweep = as_sweep(scan)
        self.new_method().check_moments(sweep)
        return sweep

    def new_method(self) -> Method:
        """Return the untrained method that the settings describe."""
        check_choice("method", self.method, METHODS)
        if self.search and self.method != "forest":
            raise InputError(f"search is for the forest, and not for the method {self.method!r}.")
        return METHODS[self.method](Settings(**self.get_params(deep=False)))

    def _get_state(self) -> tuple[State, Arrays]:
        if self.method != self.method_.settings.method:
            raise InputError(f"The method was set to {self.method!r} after training. Fit again.")
        return self.method_.pack()

    def _set_state(self, state: State, arrays: Arrays) -> None:
        self.method_ = METHODS[self.method](Settings(**self.get_params(deep=False)))
        self.method_.restore(state, arrays)
