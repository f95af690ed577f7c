"""What every radar format is reduced to, and the choice of cuts by their angle."""

from collections.abc import Callable, Container, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from windml.arrays import Array, Flags, Floats, Rows
from windml.errors import InputError

MAX_GATES = 50_000_000
SAME_ANGLE = 0.12  # Degrees between the two halves of a split cut, at most.
EQUAL_ANGLE = 0.045  # Degrees between two turns at one elevation: a step of the angle's code.
MAX_GAP = 5.0  # Degrees without a ray in a sweep that still counts as whole.
LEVEL_II = "NEXRAD Level II"
NEAREST_ANGLE = 0.5  # Degrees between a requested elevation and the one that is given.
# Each moment's names in ODIM, CfRadial, Py-ART and the CINRAD readers, from best to worst.
NAMES = {
    "DBZH": "DBZH DBZ reflectivity REF reflectivity_horizontal equivalent_reflectivity_factor "
    "corrected_reflectivity DZ TH DBTH total_power uncorrected_reflectivity "
    "unfiltered_reflectivity",
    "VRADH": "VRADH VRAD VEL velocity mean_doppler_velocity VR VRADDH corrected_velocity",
    "WRADH": "WRADH WRAD WIDTH spectrum_width spectral_width SW corrected_spectrum_width",
    "ZDR": "ZDR differential_reflectivity corrected_differential_reflectivity UZDR "
    "uncorrected_differential_reflectivity",
    "PHIDP": "PHIDP differential_phase PHI UPHIDP uncorrected_differential_phase "
    "corrected_differential_phase unfolded_differential_phase",
    "RHOHV": "RHOHV cross_correlation_ratio RHO copol_correlation_coeff URHOHV "
    "uncorrected_cross_correlation_ratio corrected_cross_correlation_ratio",
    "CFP": "CFP clutter_filter_power_removed",
}
# Each moment's standard name in CfRadial 1, and then those of CfRadial 2 and xradar.
STANDARD_NAMES = {
    "DBZH": "equivalent_reflectivity_factor radar_equivalent_reflectivity_factor "
    "radar_equivalent_reflectivity_factor_h",
    "VRADH": "radial_velocity_of_scatterers_away_from_instrument "
    "radial_velocity_of_scatterers_away_from_instrument_h",
    "WRADH": "doppler_spectrum_width radar_doppler_spectrum_width radar_doppler_spectrum_width_h",
    "ZDR": "log_differential_reflectivity_hv radar_differential_reflectivity_hv",
    "PHIDP": "differential_phase_hv radar_differential_phase_hv",
    "RHOHV": "cross_correlation_ratio_hv radar_correlation_coefficient_hv",
    "CFP": "clutter_filter_power_removed",
}


class Packing(NamedTuple):
    """How a file's codes stand for values, and its codes for "no data" and for "no echo"."""

    gain: float = 1.0
    offset: float = 0.0
    nodata: float = np.nan
    undetect: float = np.nan

    def ends_at_one(self, dtype: np.dtype) -> bool:
        """Tell whether the highest code stands for about 1."""
        return dtype.kind in "iu" and abs(np.iinfo(dtype).max * self.gain + self.offset - 1) < 0.02


@dataclass
class Moment:
    """A field's codes on (ray, gate), as the file has them, and each gate's range in metres."""

    codes: Array
    ranges: Floats
    packing: Packing = field(default_factory=Packing)
    attributes: Mapping[str, object] = field(default_factory=dict)
    is_fraction: bool = False  # It cannot exceed 1, so a speed is a share of the Nyquist velocity.

    def present(self) -> Flags:
        """Tell which gates hold a measurement."""
        return self._is_measurement(self.codes)

    def has_data(self) -> bool:
        """Tell whether any gate holds a measurement. The first rays mostly settle it."""
        return any(self._is_measurement(part).any() for part in (self.codes[:8], self.codes))

    def decode(self, gates: int | None = None, rays: Rows | None = None) -> NDArray[np.float32]:
        """Return the values of the first gates of some rays, with NaN where there is none."""
        codes = self.codes[:, :gates] if rays is None else self.codes[rays, :gates]
        if codes.dtype.kind == "u" and codes.dtype.itemsize <= 2:
            return self._values(np.arange(256**codes.dtype.itemsize)).take(codes, mode="wrap")
        return self._values(codes)

    def _values(self, codes: Array) -> NDArray[np.float32]:
        gain, offset = self.packing[:2]
        values = codes if (gain, offset) == (1, 0) else codes.astype(float) * gain + offset
        return np.where(self._is_measurement(codes), values, np.nan).astype(np.float32, copy=False)

    def _is_measurement(self, codes: Array) -> Flags:
        return (codes != self.packing.nodata) & (codes != self.packing.undetect) & ~np.isnan(codes)


@dataclass(eq=False)
class Cut:
    """One turn of the antenna. Its fields, under the file's names, are read when called for."""

    angle: float
    time: np.datetime64
    azimuths: Floats
    fields: Mapping[str, Callable[[], Moment]]
    nyquist: Floats | float = np.nan
    sector: bool = False
    ray_times: Array | None = None
    elevations: Floats | None = None
    unambiguous_range: Floats | float = np.nan
    number: int = 0  # Which of its file's sweeps it is.

    @property
    def moments(self) -> dict[str, Callable[[], Moment]]:
        """The fields that windml works with, under its own names."""
        return {moment: self.fields[name] for moment, name in find_moments(self.fields).items()}

    def per_ray(self, values: Floats | float | None, default: float = np.nan) -> Floats:
        """Spread what is known for the whole cut, or not at all, over its rays."""
        return np.broadcast_to(default if values is None else values, self.azimuths.shape)

    def times(self) -> Array:
        """Return each ray's time. Readers sort by it, so unknown ones are a millisecond apart."""
        if self.ray_times is None:
            return self.time + np.arange(len(self.azimuths)).astype("timedelta64[ms]")
        return self.ray_times


@dataclass
class Volume:
    """A radar's position, its cuts in the file's order, and the file if a copy can be altered."""

    site: str
    latitude: float
    longitude: float
    altitude: float
    cuts: list[Cut]
    attributes: Mapping[str, object] = field(default_factory=dict)
    format: Literal["cfradial", "odim"] | None = None
    path: Path | None = None


def find_moments(available: Container[Hashable]) -> dict[str, str]:
    """Return the best name that is available for each moment."""
    found = {}
    for moment, names in NAMES.items():
        if name := next((name for name in names.split() if name in available), None):
            found[moment] = name
    return found


def name_fields(fields: Mapping[str, Mapping[str, object]]) -> dict[str, str]:
    """Map the names that fields go by to those in the file, given each field's attributes.

    A moment that has none of the usual names is found by its standard name, or by another
    spelling, and then goes by windml's name.
    """
    names = {name: name for name in fields}
    own = [name for name in fields if not name.endswith(("_ABOVE", "_ORIGINAL"))]
    own.sort(key=lambda name: name.lower().endswith(("_v", "zv", "_vertical")))
    for moment in sorted(NAMES.keys() - find_moments(fields).keys()):
        standard = STANDARD_NAMES[moment].split()
        found = [
            name for usual in NAMES[moment].split() for name in own if name.lower() == usual.lower()
        ]
        found += [
            name
            for name in own
            for key in ("standard_name", "proposed_standard_name")
            if as_text(fields[name].get(key)) in standard
        ]
        if found:
            names[found[0]] = moment
    return {new: name for name, new in names.items()}


def widest_gap(azimuths: Floats) -> float:
    """Return the most degrees between two neighbouring rays, or 0 if they fill the circle."""
    ordered = np.unique(azimuths % 360)
    *steps, widest = np.sort(np.diff(ordered, append=ordered[0] + 360))
    usual = np.median(steps) if steps else 0
    return 0.0 if widest <= max(MAX_GAP, 2.5 * usual) else float(widest)


def check_size(gates: int) -> None:
    """Refuse a sweep that would fill the memory."""
    if gates > MAX_GATES:
        raise InputError(f"a sweep has over the limit of {MAX_GATES:,} gates.")


def is_ppi(mode: str) -> bool:
    """Tell whether a CfRadial sweep mode turns the antenna in azimuth."""
    return not any(word in mode for word in ("rhi", "vertical", "vpt", "elevation_surveillance"))


def as_text(value: object) -> str:
    """Return an attribute's text, without padding."""
    return (value.decode(errors="ignore") if isinstance(value, bytes) else str(value)).strip("\0 ")


def choose_angles(angles: Iterable[float], elevation: float | None) -> tuple[float, float | None]:
    """Return the angle that answers to ``elevation`` (None: the lowest), and the next above it."""
    ordered = sorted(angles)
    if not ordered:
        raise InputError("it holds no sweep in azimuth (PPI). The file may be cut short.")
    chosen = ordered[0] if elevation is None else min(ordered, key=lambda a: abs(a - elevation))
    if elevation is not None and not abs(chosen - elevation) <= NEAREST_ANGLE:
        listed = ", ".join(dict.fromkeys(f"{angle:.1f}" for angle in ordered))
        raise InputError(f"it has no sweep near {elevation:g}°. Its elevations are {listed}.")
    return chosen, next((angle for angle in ordered if angle > chosen + SAME_ANGLE), None)
