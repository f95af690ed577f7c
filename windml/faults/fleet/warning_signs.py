"""The alarms that are on, and the warnings that come more often than they used to."""

import numpy as np
import pandas as pd
from scipy.special import gammainc

from windml.arrays import Flags
from windml.faults.logs.categories import STOP, WARNING, plain
from windml.faults.logs.read import described
from windml.faults.stoppages.kinds import ROUTINE

WEEK = pd.Timedelta(days=7)
PAST_WEEKS, LEAST_WEEKS = 12, 2
LEAST_HOURS, TIMES_USUAL, CHANCE = 5, 3, 1e-4  # What a rise has to reach.


def warning_rows(log: pd.DataFrame, stop: Flags) -> Flags:
    """Mark the warnings: by their category if the log has such a one, and never a routine event."""
    found = ~stop
    if "category" in log:
        names = log["category"].dropna().unique()
        kinds = [name for name in names if WARNING.search(plain(str(name)))]
        if kinds:
            found = found & log["category"].isin(kinds).to_numpy()
    firsts = log.drop_duplicates("code")
    texts = described(firsts).map(plain)
    routine = [bool(ROUTINE.search(text)) and not STOP.search(text) for text in texts]
    return np.asarray(found & ~log["code"].isin(firsts["code"][routine]).to_numpy())


def open_warnings(warnings: pd.DataFrame) -> pd.DataFrame:
    """Return the warnings that have no end yet, although such warnings usually get one."""
    if "end" not in warnings:
        return warnings[:0]
    is_latest = ~warnings.duplicated(["turbine", "code"], keep="last")
    has_end = warnings["end"].notna()
    settled = has_end[has_end | ~is_latest]
    by_code = settled.groupby(warnings["code"]).mean()
    ends = warnings["code"].map(by_code).fillna(settled.mean() if len(settled) else 0) >= 0.8
    return warnings[is_latest & ~has_end & ends]


def rising_warnings(warnings: pd.DataFrame, first: pd.Series, now: pd.Timestamp) -> pd.DataFrame:
    """Return those of the last week that stand out from the turbine's past and from the fleet.

    ``first`` is when each turbine's log begins. Warnings are counted by the hours in which they
    came, so that chatter counts once.
    """
    recent = warnings[warnings["time"] > now - (PAST_WEEKS + 1) * WEEK]
    ago = (now - recent["time"]) // pd.Timedelta(hours=1)
    hours = recent[["turbine", "code"]].assign(ago=ago).drop_duplicates()
    this_week = hours["ago"] < WEEK / pd.Timedelta(hours=1)
    counts = this_week.groupby([hours["turbine"], hours["code"]]).agg(["sum", "size"]).reset_index()
    weeks = ((now - first) / WEEK - 1).clip(upper=PAST_WEEKS).reindex(counts["turbine"]).to_numpy()
    own = (counts["size"] - counts["sum"]) / weeks.clip(min=1)
    others = counts.groupby("code")["sum"].transform("sum") - counts["sum"]
    fleet = others / max(len(first) - 1, 1)
    usual = np.maximum(own, fleet) + 0.25
    rising = (counts["sum"] >= np.maximum(TIMES_USUAL * usual, LEAST_HOURS)) & (
        weeks >= LEAST_WEEKS
    )
    rising &= gammainc(counts["sum"].clip(lower=1), usual) < CHANCE  # The Poisson tail.
    table = counts[["turbine", "code"]].assign(hours=counts["sum"], own=own, fleet=fleet)[rising]
    latest = recent.drop_duplicates("code", keep="last")
    names = described(latest).set_axis(latest["code"])
    return table.assign(alarm=table["code"].map(names)).sort_values("hours", ascending=False)
