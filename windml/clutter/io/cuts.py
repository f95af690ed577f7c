"""Which turns of the antenna make one sweep."""

from collections.abc import Iterable

from windml.clutter.io.parts import MOMENT_NAMES, SAME_VISIT
from windml.clutter.io.volume import (
    EQUAL_ANGLE,
    LEVEL_II,
    NAMES,
    SAME_ANGLE,
    Cut,
    Volume,
    choose_angles,
    find_moments,
    widest_gap,
)

POLARIMETRIC = {"ZDR", "PHIDP", "RHOHV"}


def choose_cuts(volume: Volume, elevation: float | None) -> tuple[list[Cut], Cut | None]:
    """Return the cuts of the first visit to an elevation, and the reflectivity above them."""
    angle, angle_above = choose_angles((cut.angle for cut in volume.cuts), elevation)
    at_angle = _cuts_at(volume, angle)
    visit = at_angle[:2]
    for cut in at_angle[2:]:  # These repeat the first two, unless each has moments of its own.
        if adds_moments(visit, cut):
            visit.append(cut)
    offers = [cut for cut in _cuts_at(volume, angle_above) if "DBZH" in cut.moments]
    offers.sort(key=lambda cut: (_reflectivity_rank(cut), cut.angle))
    above = next(filter(_has_reflectivity, offers), offers[0] if offers else None)
    return best_first(visit), above


def is_same_elevation(first: Cut, second: Cut) -> bool:
    """Tell a sweep's halves, whose angles may differ a little, from two close elevations."""
    apart = abs(first.angle - second.angle)
    return apart <= EQUAL_ANGLE or (
        apart <= SAME_ANGLE and _has_reflectivity(first) != _has_reflectivity(second)
    )


def adds_moments(visit: list[Cut], cut: Cut) -> bool:
    """Tell whether a cut holds other moments of the same visit, as with one dataset a moment."""
    names = cut.fields.keys() & MOMENT_NAMES
    is_new = all(names.isdisjoint(other.fields) for other in visit)
    return is_new and bool(abs(cut.time - visit[0].time) < SAME_VISIT)


def best_first(visit: Iterable[Cut]) -> list[Cut]:
    """Put first the cut whose reflectivity is filtered, and is not range folded."""
    return sorted(
        visit, key=lambda cut: (_reflectivity_rank(cut), -len(measured_moments(cut) & POLARIMETRIC))
    )


def measured_moments(cut: Cut) -> set[str]:
    """Name the moments that have data. Some formats list them all in every cut."""
    return {key for key, read in cut.moments.items() if read().has_data()}


def is_cut_off(volume: Volume, cut: Cut) -> bool:
    """Tell whether rays were lost. Level II always goes all round, and can end anywhere."""
    is_level_ii = volume.attributes.get("original_container") == LEVEL_II
    return is_level_ii and not cut.sector and widest_gap(cut.azimuths) > 0


def _cuts_at(volume: Volume, angle: float | None) -> list[Cut]:
    chosen = next((cut for cut in volume.cuts if cut.angle == angle), None)
    return [cut for cut in volume.cuts if chosen and is_same_elevation(chosen, cut)]


def _has_reflectivity(cut: Cut) -> bool:
    return "DBZH" in cut.moments and cut.moments["DBZH"]().has_data()


def _reflectivity_rank(cut: Cut) -> int:
    return NAMES["DBZH"].split().index(find_moments(cut.fields).get("DBZH", "DBZH"))
