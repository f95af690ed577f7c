"""The repair of a radar file: one sweep, or every sweep that turbines can spoil."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import xarray as xr

from windml.clutter.beam import exposed_range
from windml.clutter.correction.refill import LEFT_MISSING, REFILLED, UNTOUCHED, rain_rate, repair
from windml.clutter.grid import ground_range, nearest
from windml.clutter.io import cuts, read
from windml.clutter.io.formats import VolumeSource, name_source
from windml.clutter.io.volume import SAME_ANGLE, Cut, Volume, choose_angles
from windml.clutter.network.gates import FLOOR
from windml.clutter.output import cfradial, layout, odim
from windml.clutter.output.change import Change
from windml.errors import DataWarning, InputError, warn
from windml.files import PathLike, atomic_path

Detect = Callable[[xr.Dataset], xr.Dataset]
Visit = list[Cut]  # The cuts of one visit to an elevation, such as the halves of a split cut.

NEAREST = 2500.0  # Metres. A sweep that is exposed no further has no gate that is assessed.
SURROUNDINGS = 10_000.0  # Metres behind a gate that its detection and its refill look at.
ODIM_SUFFIXES = (".h5", ".hdf", ".hdf5")


@dataclass
class RepairedScan:
    """A volume as it was read, the changes to its cuts, and the sweep that stands for them."""

    clean: xr.Dataset
    volume: Volume
    changes: dict[Cut, Change]
    whole: bool
    unrepaired: int = 0  # Sweeps that turbines can reach, and that are passed on as they came.

    def write(self, path: PathLike) -> None:
        """Write ODIM_H5 if the name ends as an HDF5 file's, and else CfRadial."""
        with atomic_path(path) as temporary:
            if Path(path).suffix.lower() in ODIM_SUFFIXES:
                odim.write_repaired(self.volume, self.changes, temporary)
            elif self.whole:
                cfradial.write_repaired(self.volume, self.changes, temporary)
            else:
                cfradial.write_cfradial(self.clean, temporary)

    def counts(self) -> dict[str, float]:
        """Count the sweeps and their repaired gates, and measure the rain that one has lost."""
        flags = [
            change.status_at(cut.azimuths, layout.common_ranges([cut]))
            for cut, change in self.changes.items()
        ]
        measured, left = (rainfall(self.clean, name) for name in ("DBZH_ORIGINAL", "DBZH"))
        return {
            "elevations": len(self.volume.cuts),
            "unrepaired": self.unrepaired,
            "refilled": sum(int((status == REFILLED).sum()) for status in flags),
            "left_missing": sum(int((status == LEFT_MISSING).sum()) for status in flags),
            "rain_removed_m3_per_hour": round(measured - left),
            "rain_removed_share": round(1 - left / measured, 6) if measured else 0.0,
        }


def rainfall(sweep: xr.Dataset, name: str) -> float:
    """Return the cubic metres an hour that a reflectivity field lets fall under a sweep."""
    distances = ground_range(sweep)
    ray_width = np.radians(np.median(np.diff(sweep["azimuth"].values)))
    areas = distances * ray_width * np.gradient(distances)
    return float(rain_rate(sweep[name].values).sum(0, dtype=float) @ areas / 1000)


def repair_scan(
    source: VolumeSource, detect: Detect, elevation: float | None, whole: bool
) -> RepairedScan:
    """Repair the sweep at ``elevation`` (None: the lowest), and all others if it's ``whole``."""
    if not whole:
        sweep = read.read_sweep(source, elevation=elevation)
        clean = repair(sweep, detect(sweep))
        volume = layout.as_volume(sweep.drop_vars("DBZH_ABOVE", errors="ignore"))
        return RepairedScan(clean, volume, {volume.cuts[0]: Change.from_sweep(clean)}, whole)

    volume, name = read.read_volume(source, elevation), name_source(source)
    job = _VolumeRepair(volume, detect, name)
    angle, _ = choose_angles((cut.angle for cut in volume.cuts), elevation)
    shown = next(visit for visit in job.visits if any(cut.angle == angle for cut in visit))
    try:
        sweep = job.join(shown, np.inf)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    clean = job.repair(shown, sweep)
    for visit in job.visits:
        if visit is not shown and (reach := exposed_range(visit[0].angle)) >= NEAREST:
            job.repair_whole_cuts(visit, reach + SURROUNDINGS)
    return RepairedScan(clean, volume, job.changes, whole, job.unrepaired)


class _VolumeRepair:
    """Collects the changes to a volume's cuts, one visit to an elevation at a time."""

    def __init__(self, volume: Volume, detect: Detect, name: str) -> None:
        self.volume, self.detect, self.name = volume, detect, name
        self.measured = {cut: cuts.measured_moments(cut) for cut in volume.cuts}
        self.changes: dict[Cut, Change] = {}
        self.unrepaired = 0
        self.visits: list[Visit] = []
        for before, cut in zip([None, *volume.cuts], volume.cuts, strict=False):
            earlier = [v for v in self.visits if cuts.is_same_elevation(v[0], cut)]
            if earlier and self._continues(earlier[-1], cut, before):
                earlier[-1].append(cut)
            else:
                self.visits.append([cut])
        self.visits = [cuts.best_first(visit) for visit in self.visits]

    def _continues(self, visit: Visit, cut: Cut, before: Cut | None) -> bool:
        """Tell the other half of a split cut from a repeat, which measures the same again."""
        if "DBZH" not in self.measured[cut] or cuts.adds_moments(visit, cut):
            return True
        return visit[-1] is before and self.measured[cut] != self.measured[visit[0]]

    def _reflectivity_cut(self, visit: Visit) -> Cut | None:
        offers = [cut for cut in visit if "DBZH" in cut.moments]
        return max(offers, key=lambda cut: "DBZH" in self.measured[cut], default=None)

    def join(self, visit: Visit, reach: float) -> xr.Dataset:
        """Make a visit's sweep, with the visit to the next elevation that is nearest in time."""
        offers = filter(None, map(self._reflectivity_cut, self.visits))
        higher = [cut for cut in offers if cut.angle > visit[0].angle + SAME_ANGLE]
        lowest = min((cut.angle for cut in higher), default=0)
        above = min(
            (cut for cut in higher if cut.angle <= lowest + SAME_ANGLE),
            key=lambda cut: abs(cut.time - visit[0].time),
            default=None,
        )
        return read.join_cuts(self.volume, visit, above, self.name, reach)

    def repair_whole_cuts(self, visit: Visit, reach: float) -> None:
        """Repair a visit, and tell of any part of it that has to stay as it is."""
        unrepaired = f"{self.name}: a sweep at {visit[0].angle:.1f}° is passed on unrepaired"
        whole = [cut for cut in visit if not cuts.is_cut_off(self.volume, cut)]
        if whole != visit:
            self.unrepaired += len(visit) - len(whole)
            warn(f"{unrepaired}, as it is cut off. Download the whole file again.")
        if not any(self.measured[cut] for cut in whole):
            return
        try:
            # What holds for the whole scan, such as no turbine in range, has been said once.
            with warnings.catch_warnings(action="ignore", category=DataWarning):
                self.repair(whole, self.join(whole, reach))
        except InputError as error:
            self.unrepaired += len(whole)
            warn(f"{unrepaired}: {error}")

    def repair(self, visit: Visit, sweep: xr.Dataset) -> xr.Dataset:
        """Repair a visit's sweep, and note the change to each of its cuts."""
        found = self.detect(sweep)
        clean = repair(sweep, found)
        change = Change.from_sweep(clean)
        if change.status.any():
            main = self._reflectivity_cut(visit)
            for cut in visit:
                self.changes[cut] = (
                    change if cut is main else self._carry(cut, visit, found, clean, change)
                )
        return clean

    def _carry(
        self, half: Cut, visit: Visit, found: xr.Dataset, main: xr.Dataset, change: Change
    ) -> Change:
        """Repair the same gates in another half, from that half's own reflectivity."""
        if "DBZH" not in self.measured[half]:
            return replace(change, status=(change.status > 0) * np.int8(LEFT_MISSING))
        reach = change.ranges[change.status.any(0)].max() + SURROUNDINGS
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            sweep = self.join([half, *visit], reach)
        azimuths, ranges = sweep["azimuth"].values, sweep["range"].values
        spoiled = change.status_at(azimuths, ranges) > 0
        carried = (
            found.assign(left=main["DBZH"].fillna(FLOOR))
            .isel(
                azimuth=nearest(change.azimuths, azimuths, 360)[0],
                range=nearest(change.ranges, ranges)[0],
            )
            .assign_coords({name: sweep[name].variable for name in found.coords if name in sweep})
        )
        if "method" in found.attrs:  # A turbine's echo changes from turn to turn, and rain hardly.
            above = (sweep["DBZH"].values - carried["left"].values).clip(0)
            carried["excess"] = read.GRID, above
        clean = repair(sweep, carried.assign(mask=(read.GRID, spoiled, found["mask"].attrs)))
        # The velocity is spoiled even where this half's reflectivity needs no refill, or has none.
        has_data = sweep[list(self.measured[half] & set(read.MOMENTS) & set(sweep))].notnull()
        status = np.select(
            [
                clean["repaired"].values > 0,
                ~spoiled,
                has_data["DBZH"].values,
                has_data.to_array().values.any(0),
            ],
            [clean["repaired"].values, UNTOUCHED, REFILLED, LEFT_MISSING],
        )
        return replace(Change.from_sweep(clean), status=status.astype(np.int8))
