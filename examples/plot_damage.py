"""
Blade damage in photos
======================

Inspect photos with no labels, score the findings against boxes, and write the report.
"""

# %%
# The photos are from the ``fans`` set if it is in ``WINDML_DATA/damage/fans``, and generated
# otherwise. The pretrained detector has seen ``fans``, so this shows its use and not its quality.
# That set is Roboflow's ``saodja/fans-detect`` (CC BY 4.0).

import tempfile

import matplotlib.pyplot as plt

from windml import damage, datasets

scratch = tempfile.TemporaryDirectory()
folder = datasets.data_home() / "damage/fans/valid"
print("The data is", "real." if folder.exists() else "simulated.")
if not folder.exists():
    damage.simulate_boxes(8, folder=(folder := scratch.name))
boxes = datasets.read_boxes(folder)
photos = boxes[boxes.label != "Dirt"].drop_duplicates("group").path[:4]

# %%
# The blade is found first, and outlined. Each photo ends as "has findings", "clear" or
# "not examined". ``DamageDetector().fit(boxes)`` would learn the set's own classes, in minutes.

inspection = damage.inspect_flight(damage.DamageDetector.pretrained(), photos)
print(inspection.photos[["turbine", "blade", "status", "findings"]])
plt.figure(damage.plot_findings(inspection))
plt.show()

# %%
# The pretrained detector has one class, so it is scored as if the set had only that.
# Dirt is left out, as its boxes enclose whole blades.

labelled = boxes[boxes.path.isin(photos) & (boxes.label != "Dirt")].assign(label="damage")
print(damage.score_findings(inspection.findings, labelled).by_size)

# %%
# In the report, an inspector accepts, rejects or relabels each finding, and saves the decisions
# as a file that ``fit`` takes beside the boxes.

damage.write_inspection(inspection, scratch.name)
scratch.cleanup()
