"""How much of each gate's echo comes from turbines."""

from collections.abc import Iterable
from functools import cache, partial
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd
import xarray as xr
from scipy import ndimage
from scipy.special import expit

from windml.arrays import Array, Flags, Floats
from windml.clutter.beam import exposed_range
from windml.clutter.correction import exposure
from windml.clutter.grid import BLOCK, nearest
from windml.clutter.io.read import GRID, Scan, Scans, as_sweep
from windml.clutter.io.turbines import TurbineSource, as_turbines
from windml.clutter.labels import LabelledScan, label_scans, turbine_distances
from windml.clutter.network.gate_method import draw_scans
from windml.clutter.network.gate_model import in_sectors
from windml.clutter.network.gates import ABOVE, AZIMUTHS, FIRST_RANGE, GATE, Z, to_gates
from windml.core.estimator import Model, all_or_nothing
from windml.core.loading import load, shipped_file
from windml.core.model_file import Arrays, State
from windml.core.runtime import Runtime
from windml.datasets.tables.read import TableSource
from windml.errors import check_range

if TYPE_CHECKING:
    from windml.clutter.correction.network import ExcessNet

VIEW = 6 * BLOCK  # Rays and gates to each side that the network sees.
TAIL_DROP = 10.0  # Decibels by which a tail is weaker than its source, at least.


def _build(seed: int) -> "ExcessNet":
    import torch

    from windml.clutter.correction.network import ExcessNet
    from windml.core.devices import seeded

    with seeded(seed):
        return ExcessNet().to(memory_format=torch.channels_last).eval()


class ClutterEstimator(Model):
    """Decides which gates near turbines are spoilt in a scan, and by how many decibels.

    It learns from both sides: farms' echoes from clear air that are added to real weather, and
    silent turbines under that weather. Detection and `repair` use the pretrained one.

    Parameters
    ----------
    threshold : float
        The probability above which a gate counts as spoilt. In doubt, the measurement is kept.
    steps : int
        Training steps.
    device : {"auto", "cpu", "cuda"}
        Where the network trains.
    random_state : int, optional
        Seed.

    Examples
    --------
    >>> from windml.clutter import simulate_scans
    >>> [sweep], turbines = simulate_scans(1)
    >>> bool(ClutterEstimator.pretrained().estimate(sweep, turbines).excess.max() > 20)
    True
    """

    def __init__(
        self,
        *,
        threshold: float = 0.7,
        steps: int = 3000,
        device: str = "auto",
        random_state: int | None = None,
    ) -> None:
        self.threshold = threshold
        self.steps = steps
        self.device = device
        self.random_state = random_state

    @classmethod
    def pretrained(cls) -> Self:
        """Return the model that ships with windml."""
        return load(shipped_file("windml.clutter.correction"))

    def fit(self, scans: Scans, turbines: TableSource) -> Self:
        """Learn from scans of farms in clear air, and of many kinds of weather anywhere."""
        return self.fit_labelled(label_scans(scans, turbines))

    @all_or_nothing
    def fit_labelled(self, scans: Iterable[LabelledScan]) -> Self:
        """Learn from scans that have their turbines, which several folds may share."""
        from windml.clutter.correction.mixtures import separate_farms
        from windml.clutter.correction.network import train_excess

        check_range("steps", self.steps, 1)
        run = self._start_run(self._draw_seed(), None, ())
        drawn, sources, _ = draw_scans(scans, separate_farms, run.seed)
        self.runtime_ = Runtime(partial(_build, run.seed))
        train_excess(self.runtime_.edit(), drawn, self.steps, run)
        self.trained_on_ = {"scans": sources}
        return self

    def estimate(self, sweep: Scan, where: TurbineSource | xr.DataArray) -> xr.Dataset:
        """Assess the gates that turbines may have spoilt.

        Parameters
        ----------
        sweep : xarray.Dataset or path
            A sweep, or anything that `read_sweep` takes.
        where : pandas.DataFrame, path or xarray.DataArray
            Turbines, as for `read_turbines`; or a mask of the areas in which they may stand.

        Returns
        -------
        xarray.Dataset
            Each gate's ``probability`` of being spoilt and, above the threshold, the ``excess``
            of its reflectivity in decibels. Both are 0 where no turbine can reach.
        """
        self.check_fitted()
        check_range("threshold", self.threshold, 0, 1)
        sweep = as_sweep(sweep)
        elevation = float(sweep.get("elevation", 0.5))
        probability, excess = np.zeros((2, *sweep["DBZH"].shape), np.float32)
        exposed = sweep["range"].values <= exposed_range(elevation)
        if exposed.any():
            inner = sweep.isel(range=exposed)
            if isinstance(where, xr.DataArray):
                found = self._in_areas(inner, where.transpose(*GRID).values[:, exposed], elevation)
            else:
                found = self._at_turbines(inner, as_turbines(where))
            probability[:, exposed], excess[:, exposed] = found
        about = {"long_name": "Reflectivity that wind turbines add", "units": "dB"}
        excess[probability <= self.threshold] = 0
        return xr.Dataset(
            {"probability": (GRID, probability), "excess": (GRID, excess, about)},
            {name: sweep[name] for name in GRID},
        )

    def _in_areas(self, sweep: xr.Dataset, area: Flags, elevation: float) -> Floats:
        moments = to_gates(sweep, np.inf)
        ranges = FIRST_RANGE + GATE * np.arange(moments.shape[2])
        rays = nearest(sweep["azimuth"].values, AZIMUTHS, 360)[0]
        on_grid = area[np.ix_(rays, nearest(sweep["range"].values, ranges)[0])]
        maps = exposure.area_maps(on_grid, ranges, elevation)
        return self._assess(sweep, moments, maps, on_grid) * area

    def _at_turbines(self, sweep: xr.Dataset, turbines: pd.DataFrame) -> Floats:
        moments = to_gates(sweep, np.inf)
        maps = exposure.turbine_maps(sweep, turbines, moments.shape[2])
        behind = exposure.upstream(maps[0]) >= exposure.TAIL_FROM
        found = self._assess(sweep, moments, maps, behind | (maps[0] > 0))
        core = turbine_distances(sweep, turbines, limit=exposure.AROUND) <= exposure.AROUND
        # A tail can only be weaker than an echo ahead of it that is surely a turbine's.
        measured, spoilt = sweep["DBZH"].values, found[0] > self.threshold
        sources = np.where(core & spoilt & (found[1] > 6), measured, -np.inf)
        length = max(round(exposure.TAIL * GATE / np.diff(sweep["range"].values[:2]).sum()), 1)
        ahead = ndimage.maximum_filter1d(sources, length, 1, None, "nearest", 0, (length - 1) // 2)
        in_tail = _on_sweep(behind, sweep) & (measured <= ahead - TAIL_DROP)
        return found * (core | in_tail)

    def _assess(self, sweep: xr.Dataset, moments: Floats, maps: Floats, wanted: Flags) -> Floats:
        """Return probabilities and excesses on (2, azimuth, range), around the wanted gates."""
        found = np.zeros((2, *wanted.shape), np.float32)
        if wanted.any():
            [gates] = np.nonzero(wanted.any(0))
            first = max(gates[0] - 2 * VIEW, 0) // BLOCK * BLOCK
            span = slice(first, (gates[-1] + 2 * VIEW) // BLOCK * BLOCK)
            ranges = (FIRST_RANGE + GATE * np.arange(wanted.shape[1]))[span]
            exposed = exposure.describe_exposure(np.pad(maps, ((0, 0), (0, 0), (0, 4))))[..., :-4]
            parts = moments[: ABOVE + 1, :, span], ranges, exposed[..., span]
            logits, excess = in_sectors(self.runtime_, parts, VIEW)
            found[:, :, span] = expit(logits), excess
        return _on_sweep(found * ~np.isnan(moments[Z]), sweep) * ~np.isnan(sweep["DBZH"].values)

    def _get_state(self) -> tuple[State, Arrays]:
        graph, arrays = self.runtime_.pack()
        return {"graph": graph}, arrays

    def _set_state(self, state: State, arrays: Arrays) -> None:
        self.runtime_ = Runtime.unpack(partial(_build, 0), state.get("graph"), arrays)


shipped_estimator = cache(ClutterEstimator.pretrained)


def _on_sweep(values: Array, sweep: xr.Dataset) -> Array:
    """Give each of a sweep's gates the value of the nearest on the standard grid."""
    rays = nearest(AZIMUTHS, sweep["azimuth"].values % 360, 360)[0]
    gates, inside = nearest(FIRST_RANGE + GATE * np.arange(values.shape[-1]), sweep["range"].values)
    return values.take(rays, -2).take(gates, -1) * inside
