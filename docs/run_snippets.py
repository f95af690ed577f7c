"""Run the commands and Python blocks of the README and the manual, on the demo's samples.

The real scan and the US turbine table come from ``WINDML_DATA``, or are downloaded into it.
"""

import os
import re
import shlex
import shutil
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import pandas as pd

from windml import cli, tower_radar
from windml.cli.damage import FINDINGS, NOT_EXAMINED
from windml.cli.samples import write_samples
from windml.cores import count_cores

DOCS = Path(__file__).resolve().parent
BLOCK = re.compile(r"^```(bash|python)\n(.*?)^```", re.DOTALL | re.MULTILINE)
# CI installs before it gets here, and the present time is the one at which the samples end.
SKIPPED = ("make ", "pip ", "python3 -m venv", ".venv/bin/pip ", "NOW=")
NOW = "2024-03-31T00:00:00+0000"
SLOWEST = ("damage", "papers", "tower_radar", "icing", "images")  # They start first.


def run_command(line):
    """Run one line in this process, which spares each its imports."""
    program, *arguments = shlex.split(line.replace("$NOW", NOW), comments=True)
    if Path(program).name != "windml":
        raise ValueError(f"This is no command of windml's: {line}")
    try:
        cli.main(arguments)
    except SystemExit as stop:
        # An inspection that has run tells its outcome by its status.
        if stop.code and not ("inspect" in arguments and stop.code in (FINDINGS, NOT_EXAMINED)):
            raise RuntimeError(f"This failed: {line}") from None


def run_page(page, samples):
    """Run a page's blocks in order, in a fresh copy of the samples."""
    os.chdir(shutil.copytree(samples, samples.with_name(page.stem), copy_function=os.link))
    names = {}
    for language, code in BLOCK.findall(page.read_text()):
        for step in [code] if language == "python" else code.splitlines():
            start = time.perf_counter()
            if language == "python":
                exec(compile(step, page.name, "exec"), names)
            elif step.startswith(SKIPPED):
                continue
            else:
                run_command(step)
            seconds = time.perf_counter() - start
            print(f"{seconds:5.1f} s  {page.name}: {step.splitlines()[0]}", file=sys.stderr)


def thin_out(samples):
    """Leave just enough data to show that the commands work."""
    for pattern, step in {
        "labelled/*/*": 5,
        "closeups/*/*": 5,
        "frames/*": 6,
        "ice_*/*": 2,
    }.items():
        for number, file in enumerate(sorted(samples.glob(pattern))):
            if number % step:
                file.unlink()
    log = pd.read_csv(path := samples / "alarms/log.csv")
    log[log.turbine == "T01"].to_csv(path, index=False)
    shutil.rmtree(samples / "passes")
    tower_radar.simulate_passes(30, folder=samples / "passes")


def main(pages):
    """Give each page a core."""
    with tempfile.TemporaryDirectory() as folder:
        write_samples(samples := Path(folder) / "samples")
        thin_out(samples)
        pages = sorted(pages, key=lambda page: page.stem not in SLOWEST)
        workers = min(count_cores(), 4)
        os.environ["OMP_NUM_THREADS"] = "1"
        with ProcessPoolExecutor(workers, get_context("spawn")) as pool:
            list(pool.map(partial(run_page, samples=samples), pages))


if __name__ == "__main__":
    given = [Path(name).resolve() for name in sys.argv[1:]]
    main(given or [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))])
