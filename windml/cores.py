"""How many threads to use, and a map over them."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import joblib
from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")


@cache
def count_cores() -> int:
    """Return the cores that this process may use, or fewer if ``OMP_NUM_THREADS`` says so."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return max(int(asked), 1) if asked.isdecimal() else int(joblib.cpu_count())


def on_threads(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Map over items on all cores, for work that releases the interpreter's lock."""
    if len(items := list(items)) < 2:
        return list(map(work, items))
    with ThreadPoolExecutor(count_cores()) as pool:
        return list(pool.map(work, items))


def side_by_side(main: Callable[[], Item], side: Callable[[], Result]) -> tuple[Item, Result]:
    """Run two jobs at once, each of which gains nothing from a second core."""
    if count_cores() == 1:
        return main(), side()
    # One limit around both, as theirs would undo each other.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(1) as pool:
        later = pool.submit(side)
        return main(), later.result()
