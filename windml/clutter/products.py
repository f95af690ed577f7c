"""From radar files to a folder of results: what is written, and under which names."""

import gc
import os
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import pandas as pd
import xarray as xr

from windml.clutter.detector import ClutterDetector
from windml.clutter.io.formats import VolumeSource, list_paths
from windml.clutter.io.listing import ScanFiles, list_volumes
from windml.clutter.io.odim import is_odim
from windml.clutter.io.read import read_sweep
from windml.clutter.io.turbines import as_turbines
from windml.clutter.output.geojson import write_geojson
from windml.clutter.output.netcdf import write_netcdf
from windml.clutter.output.together import Writer, write_together
from windml.clutter.volumes import repair_scan
from windml.datasets.tables.read import TableSource
from windml.errors import InputError, OnError, WindmlError, check_choice, warn
from windml.files import PathLike, check_writable, protect_inputs
from windml.reporting.progress import track

Files = tuple[Path, ...]  # Those of one volume. The first names its results.
Row = dict[str, str | float]
ENDINGS = {"cfradial": "repaired.nc", "odim": "repaired.h5"}
REPAIR_COLUMNS = [
    *("output", "elevations", "unrepaired", "refilled", "left_missing"),
    *("rain_removed_m3_per_hour", "rain_removed_share"),
]


def detect_files(
    scans: ScanFiles,
    output: PathLike,
    *,
    detector: ClutterDetector | None = None,
    turbines: TableSource | None = None,
    elevation: float | None = None,
    plot: str = "map",
    range_km: float = 120,
    geojson: bool = False,
    table_options: Mapping[str, object] | None = None,
    on_error: OnError | None = None,
) -> pd.DataFrame:
    """Write ``NAME.clutter.nc`` and ``NAME.clutter.png`` for each scan.

    A picture or outline of an earlier run that is not written anew is removed.

    Parameters
    ----------
    scans : path or iterable of paths
        Files, folders or patterns. The files of one volume are taken together, and NAME is
        that of the lowest reflectivity's file, or of the first real-time chunk.
    output : path
        The folder to write to.
    detector : ClutterDetector, optional
        By default the pretrained one.
    turbines : pandas.DataFrame or path, optional
        As for `ClutterDetector.detect`. The picture shows them.
    elevation : float, optional
        As for `read_sweep`. If given, NAME ends with the sweep's angle, such as ``.el0.9``.
    plot : {"map", "moments", "none"}
        What the picture shows.
    range_km : float
        How far the picture reaches from the radar.
    geojson : bool
        Whether to write the outlines to ``NAME.clutter.geojson``.
    table_options : dict, optional
        For `read_turbines`.
    on_error : callable, optional
        Gets the error for each file that fails. By default that gives a warning.

    Returns
    -------
    pandas.DataFrame
        For each finished scan: ``output``, ``gates_assessed`` and ``gates_flagged``.

    Examples
    --------
    >>> from windml.clutter import simulate_scans, write_cfradial
    >>> write_cfradial(simulate_scans(1)[0], "scan.nc")
    >>> Path(detect_files("scan.nc", "out", plot="none").output[0]).name
    'scan.nc.clutter.nc'
    """
    job = _Job(scans, output, detector, turbines, table_options, elevation, plot)

    def detect_file(files: Files) -> Row:
        sweep = read_sweep(files, elevation=elevation)
        found = job.detect(sweep)
        writers: dict[str, Writer | None] = {
            "clutter.nc": partial(write_netcdf, found),
            "clutter.png": job.picture(sweep, found, range_km),
            "clutter.geojson": partial(write_geojson, found) if geojson else None,
        }
        return {
            "output": job.write(files[0], sweep, writers),
            "gates_assessed": int(found["probability"].count()),
            "gates_flagged": int(found["mask"].sum()),
        }

    rows = job.run(detect_file, on_error)
    return pd.DataFrame(rows, columns=["output", "gates_assessed", "gates_flagged"])


def repair_files(
    scans: ScanFiles,
    output: PathLike,
    *,
    detector: ClutterDetector | None = None,
    turbines: TableSource | None = None,
    elevation: float | None = None,
    plot: str = "map",
    range_km: float = 120,
    volume: bool = False,
    format: str | None = None,
    table_options: Mapping[str, object] | None = None,
    on_error: OnError | None = None,
) -> pd.DataFrame:
    """Write ``NAME.repaired.nc`` or ``NAME.repaired.h5``, and ``NAME.repaired.png``, for each scan.

    The parameters that are not listed here are those of `detect_files`.

    Parameters
    ----------
    volume : bool
        Whether to write every sweep, with the low ones repaired, in place of a single one.
        ``elevation`` then only picks the sweep that is drawn and whose rain is measured.
    format : {"cfradial", "odim"}, optional
        By default ODIM_H5 for the whole volume of an ODIM_H5 file, and else CfRadial.

    Returns
    -------
    pandas.DataFrame
        For each finished scan: ``output``, the number of its sweeps as ``elevations``, the low
        ones that had to stay ``unrepaired``, as when the file is cut off, and the gates of them
        all that were ``refilled`` and ``left_missing``. For the sweep that is drawn,
        ``rain_removed_m3_per_hour`` is the fall in `rain_rate` summed over its area, and
        ``rain_removed_share`` is that as a fraction of all its rain.

    Examples
    --------
    >>> from windml.clutter import simulate_scans, write_cfradial
    >>> write_cfradial(simulate_scans(1)[0], "scan.nc")
    >>> repair_files("scan.nc", "out", plot="none").elevations.tolist()
    [1]
    """
    if format is not None:
        check_choice("format", format, ENDINGS)
    job = _Job(scans, output, detector, turbines, table_options, elevation, plot)

    def repair_one(files: Files) -> Row:
        scan = repair_scan(files, job.detect, elevation, volume)
        writers: dict[str, Writer | None] = {
            repaired_ending(files[0], volume=volume, format=format): scan.write,
            "repaired.png": job.picture(scan.clean, None, range_km),
        }
        return {"output": job.write(files[0], scan.clean, writers), **scan.counts()}

    return pd.DataFrame(job.run(repair_one, on_error), columns=REPAIR_COLUMNS)


def repair_file(
    file: VolumeSource,
    output: PathLike,
    *,
    detector: ClutterDetector | None = None,
    turbines: TableSource | None = None,
    elevation: float | None = None,
    volume: bool = False,
) -> Row:
    """Repair one scan into one file, and return its row of `repair_files`.

    The parameters that are not listed here are those of `repair_files`.

    Parameters
    ----------
    file : path, pyart.core.Radar, xarray.DataTree, or a list of those
        As for `read_sweep`.
    output : path
        It is written as ODIM_H5 if it ends with .h5, .hdf or .hdf5, and else as CfRadial.

    Examples
    --------
    >>> from windml.clutter import simulate_scans, write_cfradial
    >>> write_cfradial(simulate_scans(1)[0], "scan.nc")
    >>> repair_file("scan.nc", "clean.h5", volume=True)["elevations"]
    1
    """
    tables = [turbines] if isinstance(turbines, str | os.PathLike) else []
    protect_inputs(output, [*list_paths(file), *tables])
    check_writable(output)
    table = None if turbines is None else as_turbines(turbines)
    detect = partial((detector or ClutterDetector.pretrained()).detect, turbines=table)
    scan = repair_scan(file, detect, elevation, volume)
    scan.write(output)
    return {"output": str(output), **scan.counts()}


def repaired_ending(file: PathLike, *, volume: bool = False, format: str | None = None) -> str:
    """Return what follows NAME in the name of a repaired file."""
    return ENDINGS[format or ("odim" if volume and is_odim(Path(file)) else "cfradial")]


class _Job:
    """What detecting in files and repairing them share."""

    def __init__(
        self,
        scans: ScanFiles,
        output: PathLike,
        detector: ClutterDetector | None,
        turbines: TableSource | None,
        table_options: Mapping[str, object] | None,
        elevation: float | None,
        plot: str,
    ) -> None:
        check_choice("plot", plot, ("map", "moments", "none"))
        check_writable(output)
        self.folder, self.elevation, self.plot = Path(output).expanduser(), elevation, plot
        self.detector = detector or ClutterDetector.pretrained()
        self.table = None if turbines is None else as_turbines(turbines, **table_options or {})
        self.volumes = list_volumes(scans)
        self.inputs = {file.resolve() for files in self.volumes for file in files}
        if turbines is not None and not isinstance(turbines, pd.DataFrame | xr.Dataset):
            self.inputs.add(Path(turbines).expanduser().resolve())

    def run(self, work: Callable[[Files], Row], on_error: OnError | None) -> list[Row]:
        """Work through the files, and go on after one that fails."""
        rows: list[Row] = []
        first_of_name: dict[str, Path] = {}
        for files in track(self.volumes, "Files"):
            if rows and self.plot != "none":
                gc.collect(1)  # The last figure is a cycle, and holds tens of megabytes.
            file = files[0]
            first = first_of_name.setdefault(file.name.removesuffix(".gz"), file)
            try:
                if first != file:
                    raise InputError(
                        f"{file} has the same name as {first}. Run it into another folder."
                    )
                rows.append(work(files))
            except (WindmlError, OSError) as error:
                if on_error:
                    on_error(error)
                else:
                    warn(str(error))
        return rows

    def detect(self, sweep: xr.Dataset) -> xr.Dataset:
        return self.detector.detect(sweep, self.table)

    def picture(
        self, sweep: xr.Dataset, found: xr.Dataset | None, range_km: float
    ) -> Writer | None:
        """Return the writer of a picture of detections or, without any, of a repaired sweep."""

        def draw(path: Path) -> None:
            from windml.clutter import report  # Only a picture needs matplotlib.
            from windml.reporting.style import save_figure

            if self.plot == "moments":
                figure = report.plot_moments(sweep, found, self.table, range_km=range_km)
            elif found is None:
                figure = report.plot_repair(sweep, self.table, range_km=range_km)
            else:
                figure = report.plot_detection(sweep, found, self.table, range_km=range_km)
            save_figure(figure, path)

        return None if self.plot == "none" else draw

    def write(self, file: Path, sweep: xr.Dataset, writers: Mapping[str, Writer | None]) -> str:
        """Write a scan's files by their endings, remove those with no writer, name the first."""
        name = file.name.removesuffix(".gz")
        if self.elevation is not None:
            name += f".el{float(sweep['elevation']):.1f}"
        wanted, outdated = {}, []
        for ending, writer in writers.items():
            path = self.folder / f"{name}.{ending}"
            is_input = path.resolve() in self.inputs
            if writer and is_input:
                raise InputError(f"{path} is one of the inputs. Choose another folder.")
            if writer:
                wanted[path] = writer
            elif not is_input:
                outdated.append(path)
        write_together(wanted, outdated)
        return str(next(iter(wanted)))
