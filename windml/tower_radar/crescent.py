"""Finding a pass's crescent, and straightening it into a strip that is alike at any speed.

Every step is a tensor operation, so that an exported model includes it.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from windml.tower_radar.fmcw import FIRST_BIN
from windml.tower_radar.io.radargrams import LENGTH, WIDTH
from windml.vision.networks.prepare import Preparation

REACH = 2.8  # The strip's half length, in standard deviations of the crescent's duration.
ECHO = 0.35  # Smoothed log amplitude over the noise's peaks, from which a ramp has an echo.
MIN_RAMPS = 0.04  # The share of the ramps that a crescent lasts at least.
LOG_RAYLEIGH_RANGE = 1.543  # Between the 10th and 90th percentile of the log of noise.


class Crescent(NamedTuple):
    """For each pass: the mean and standard deviation in time, the ridge, and whether it is there.

    Times run from -1 to 1 over the radargram. The curve gives the squared range as a quadratic
    in standardised time, as it is for anything that passes in a straight line.
    """

    centre: Tensor
    deviation: Tensor
    curve: Tensor
    found: Tensor

    def ridge(self, standardised: Tensor) -> Tensor:
        """Return the range bin at standardised times."""
        constant, slope, bend = self.curve[:, :, None].unbind(1)
        squared = constant + slope * standardised + bend * standardised**2
        return FIRST_BIN * (squared.clamp(min=1e-3).sqrt() - 1)


def over_noise(raw: Tensor) -> Tensor:
    """Return linear amplitudes over each range bin's noise, from a linear or a log scale."""
    ordered = raw[:, :: max(raw.shape[1] // 64, 1)].sort(1).values
    low, middle, high = (ordered[:, int(share * ordered.shape[1])] for share in (0.1, 0.5, 0.9))

    def typical(values: Tensor) -> Tensor:
        return values.sort(1).values[:, values.shape[1] // 2, None, None]

    # Noise leans towards high values on a linear scale, and towards low ones on a log scale.
    noise_range = typical(high - low) + 1e-30
    logarithmic = (typical(high + low - 2 * middle) < -0.06 * noise_range) | (typical(middle) < 0)
    # A slow crescent lifts the median of the bins where it turns, but not of their neighbours.
    padded = functional.pad(middle[:, None], (15, 15), "replicate")
    nearby = torch.stack(
        [padded[..., shift : shift + raw.shape[2]] for shift in range(0, 31, 5)], -1
    )
    floor = nearby.sort(-1).values[..., 2]
    exponent = ((raw - floor) * (LOG_RAYLEIGH_RANGE / noise_range)).clamp(max=12)
    linear = raw.clamp(min=0) / (floor.abs() + 1e-4 * raw.amax((1, 2), keepdim=True).abs() + 1e-30)
    amplitude = torch.where(logarithmic, exponent.exp(), linear)
    # What is always there, such as the tower's own echo, is no blade.
    steady = torch.where(
        logarithmic,
        ((low[:, None] - floor) * (LOG_RAYLEIGH_RANGE / noise_range)).clamp(max=12).exp(),
        low[:, None] / (floor.abs() + 1e-30),
    )
    return amplitude / steady.clamp(1.0, 1e6)


def find_crescent(amplitude: Tensor) -> Crescent:
    """Fit the longest unbroken echo."""
    ramps, bins = amplitude.shape[1:]
    step = max(ramps // 200, 1)
    coarse = functional.avg_pool2d(amplitude[:, None], (step, 1))
    smooth = functional.avg_pool2d(coarse.clamp(min=0.3).log(), (3, 5), 1, (1, 2))[:, 0]
    coarse, count = coarse[:, 0], coarse.shape[2]
    times = ((torch.arange(count, device=amplitude.device) + 0.5) * (2 * step / ramps) - 1)[None]
    places = torch.arange(bins, device=amplitude.device)
    smooth = smooth - smooth[:, ::4].sort(1).values[:, count // 12, None].clamp(min=0.0)
    peak, brightest = smooth.max(2)
    # The noise is judged away from the brightest bin, as a slow crescent fills every ramp.
    elsewhere = smooth.masked_fill((places - brightest[..., None]).abs() < WIDTH // 2, 0.0).amax(2)
    noise = elsewhere.sort(1).values
    quiet, scatter = (
        noise[:, count // 2, None],
        (noise[:, count // 2] - noise[:, count // 6])[:, None],
    )
    strong = peak.sort(1).values[:, count * 9 // 10, None]
    margin = (0.3 * (strong - quiet)).maximum(4 * scatter).clamp(min=ECHO)
    # Noise has peaks too, but they jump about from one ramp to the next.
    steady = (brightest - brightest.roll(1, 1)).abs().minimum(
        (brightest - brightest.roll(-1, 1)).abs()
    ) < WIDTH // 4
    lit = ((peak > quiet + margin) & steady).float()[:, None]
    # Length decides and brightness does not, or a label burnt into a picture would win.
    gap = max(count // 40, 1)
    bridged = (
        functional.max_pool1d(functional.avg_pool1d(lit, 3, 1, 1), 2 * gap + 1, 1, gap)[:, 0] > 0.5
    )
    run = (~bridged).float().cumsum(1)
    longest = (
        functional.avg_pool1d(lit, 2 * (count // 8) + 1, 1, count // 8)[:, 0]
        .mul(lit[:, 0])
        .argmax(1, keepdim=True)
    )
    member = ((run == run.gather(1, longest)) & bridged).float()
    echo = (coarse - 1.3).clamp(min=0) * (smooth > quiet[..., None])
    ridge = brightest.float()
    for _ in range(2):
        near = echo * ((places - ridge[..., None]).abs() < WIDTH / 2) * member[..., None]
        energy = near.sum(2) + 1e-6
        position = (near * places).sum(2) / energy
        weights = energy / energy.sum(1, keepdim=True)
        centre = (weights * times).sum(1, keepdim=True)
        deviation = (weights * (times - centre) ** 2).sum(1, keepdim=True).sqrt() + 1e-3
        standardised, trust = (times - centre) / deviation, weights.sqrt() * member * lit[:, 0]
        found = (member * lit[:, 0]).mean(1) > MIN_RAMPS
        misfit = torch.zeros_like(position)
        for _ in range(3):
            curve = _fit_quadratic(
                standardised,
                (position / FIRST_BIN + 1) ** 2,
                trust / (1 + (misfit / 4) ** 2) ** 2,
            )
            crescent = Crescent(centre, deviation, curve, found)
            misfit = crescent.ridge(standardised) - position
        ridge = position + misfit
    return crescent


def _fit_quadratic(x: Tensor, y: Tensor, weights: Tensor) -> Tensor:
    """Solve weighted least squares by Cramer's rule, as ONNX has no solver."""
    weights = weights / (weights.sum(1, keepdim=True) + 1e-12)
    powers = torch.stack([torch.ones_like(x), x, x * x], 1)
    normal = (powers * weights[:, None]) @ powers.mT + 1e-5 * torch.eye(3, device=x.device)
    rows = normal.roll(-1, 1), normal.roll(-2, 1)
    adjugate = rows[0].roll(-1, 2) * rows[1].roll(-2, 2) - rows[0].roll(-2, 2) * rows[1].roll(-1, 2)
    determinant = (adjugate[:, 0] * normal[:, 0]).sum(1, keepdim=True)
    return (adjugate * (powers * (weights * y)[:, None]).sum(2)[:, None]).sum(
        2
    ) / determinant.clamp(min=1e-15)


class Strips(Preparation):
    """The straightened crescent, of one length and loudness. A pass without one gives zeros."""

    refuses = True
    cache_dtype = torch.float16

    def __init__(self, shape: tuple[int, int]) -> None:
        super().__init__()
        self.raw_shape = shape

    def forward(self, raw: Tensor) -> Tensor:
        """Return strips on (pass, 1, time, range)."""
        amplitude = over_noise(raw)
        crescent = find_crescent(amplitude)
        standardised = torch.linspace(-REACH, REACH, 2 * LENGTH, device=raw.device)[None]
        times = crescent.centre + crescent.deviation * standardised
        bins = crescent.ridge(standardised)[..., None] + (
            torch.arange(WIDTH, device=raw.device) - (WIDTH - 1) / 2
        )
        grid = torch.stack(
            [(2 * bins + 1) / raw.shape[2] - 1, times[..., None].expand_as(bins)], -1
        )
        strip = functional.grid_sample(amplitude[:, None], grid.clamp(-2, 2), align_corners=False)
        strip = functional.avg_pool2d(strip, (2, 1))
        loudness = strip.mean((2, 3), keepdim=True) + 1e-6
        return (0.05 + (strip / loudness).log1p()) * crescent.found[:, None, None, None]

    def usable(self, viewed: Tensor) -> Tensor:
        """Tell which passes have a crescent."""
        return viewed.amax((1, 2, 3)) > 0

    def augment(self, prepared: Tensor) -> Tensor:
        """Shift, stretch, shear and shade the strips, as errors of the fit and other yaws do."""
        count = len(prepared)
        draws = torch.randn(7, count)
        warp = torch.stack(
            [
                1 + 0.04 * draws[0],
                0.08 * draws[1],
                0.06 * draws[2],
                0 * draws[0],
                1 + 0.07 * draws[3],
                0.12 * draws[4],
            ],
            1,
        )
        grid = functional.affine_grid(warp.view(count, 2, 3), list(prepared.shape), False)
        moved = functional.grid_sample(
            prepared.float(), grid, padding_mode="border", align_corners=False
        )
        shade = 0.15 * draws[5, :, None] + 0.5 * draws[6, :, None] * torch.linspace(-1, 1, LENGTH)
        return 0.05 + ((moved - 0.05).expm1() * shade.exp()[:, None, :, None]).log1p()

    def to_source(self, maps: Tensor, raw: Tensor) -> Tensor:
        """Bend maps over the strip back onto the radargram."""
        crescent = find_crescent(over_noise(raw))
        times = (2 * torch.arange(raw.shape[1])[None] + 1) / raw.shape[1] - 1
        standardised = (times - crescent.centre) / crescent.deviation
        ridge = crescent.ridge(standardised)
        across = (torch.arange(raw.shape[2]) - ridge[..., None]) / (WIDTH / 2)
        grid = torch.stack([across, (standardised / REACH)[..., None].expand_as(across)], -1)
        return functional.grid_sample(maps, grid.clamp(-2, 2), align_corners=False)
