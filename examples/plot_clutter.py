"""
Turbine clutter in weather radar
================================

Find and repair clutter with the pretrained detector. Then train the paper's forest, and
compare the paper's way of scoring it with scoring whole scans.
"""

# %%
# The data is six NEXRAD scans and the US Wind Turbine Database, which are downloaded into
# ``WINDML_DATA`` unless they are there. Without them, the script falls back on simulated scans.

import matplotlib.pyplot as plt

from windml import clutter, datasets
from windml.errors import MissingDataError
from windml.reporting.plots import plot_roc

names = [
    "KCRP20200101_000431_V06",
    "KCRP20210101_000031_V06",
    "KDMX20220305_232324_V06",
    "KDMX20250101_225441_V06",
    "KTLX20190715_120037_V06",
    "KLOT20220317_000842_V06",
]
try:
    turbines = clutter.read_turbines("uswtdb")
    scans = [clutter.read_sweep(path) for path in datasets.fetch_nexrad(names)]
    print("The data is real: NOAA's scans, and the turbines of USGS, LBNL and ACP.")
except MissingDataError:
    scans, turbines = clutter.simulate_scans(3)
    print("The data is simulated.")

# %%
# The pretrained detector has seen these real scans. windml's figures belong to no window,
# so ``plt.figure`` takes them over for display.

found = clutter.ClutterDetector.pretrained().detect(scans[-1], turbines)
plt.figure(clutter.plot_repair(clutter.repair(scans[-1], found), range_km=100))

# %%
# The last scan's radar stays out of the forest's training.

detector = clutter.ClutterDetector.paper(random_state=0).fit(scans[:-1], turbines)
found = detector.detect(scans[-1])
plt.figure(clutter.plot_moments(scans[-1], found, turbines, range_km=100))

# %%
# The forest kept the 25 most important of its 40 features.

plt.figure(clutter.plot_importance(detector))

# %%
# The paper scores a balanced sample of blocks from the scans that it trained on. On whole
# scans of a new radar, clutter is rare and many of its blocks are incomplete. CSI is
# the hits, divided by the sum of hits, misses and false alarms.

results = {
    protocol: clutter.evaluate(detector, scans, turbines, protocol=protocol)
    for protocol in ("paper", "whole-scan")
}
for protocol, result in results.items():
    print(f"{protocol}: CSI {result.scores['csi']:.2f}")
plt.figure(plot_roc({protocol: result.ranking for protocol, result in results.items()}))
plt.show()
