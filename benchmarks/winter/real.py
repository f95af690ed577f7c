"""Photos that nothing was rendered on: blades without ice, and ice on aircraft."""

from pathlib import Path

import numpy as np

from benchmarks.damage_sets import fans
from benchmarks.icing_test_set import ICE
from windml.datasets import data_home, open_image

# A farm is the leading letters of a turbine's name. These have 161 of the 401 images.
HELD_OUT_FARMS = ("MAN", "N", "ORPDT", "SWEPL", "T", "V", "VSL")
# One panel of each photo without caption or margin, as shares of its width and height. The boxes
# are model-labelled.
PANELS = {
    "Appendix_O_runback_FAA.jpg": (0.02, 0.02, 0.98, 0.89),
    "Considerations_of_the_Need_for_Icing_Figure_7.jpg": (0.07, 0.26, 0.94, 0.81),
    "Icing_on_a_plane.jpg": (0, 0, 1, 1),
    "NACA_RM_E56B23_Figure_6.jpg": (0.52, 0.04, 0.97, 0.75),
    "NACA_RM_E56B23_Figure_6b.jpg": (0.6, 0.05, 0.98, 0.77),
    "NACA_RM_E56B23_Figure_7.jpg": (0.59, 0.04, 0.96, 0.78),
    "NACA_TN_3410_Figure_1.jpg": (0.04, 0.04, 0.95, 0.87),
    "NASA_IRT_CRM_ice.jpg": (0.03, 0.03, 0.97, 0.8),
    "basics_runback_nasa.jpg": (0, 0, 1, 1),
    "naca_rm_e53J30_Figure_3.jpg": (0.54, 0.48, 0.96, 0.82),
    "naca_rm_e53J30_Figure_4.jpg": (0.1, 0.04, 0.93, 0.81),
    "naca_tn_1598_Figure10.jpg": (0.04, 0.04, 0.95, 0.81),
    "naca_tn_1598_Figure11.jpg": (0.15, 0.05, 0.88, 0.83),
    "naca_tn_1598_Figure13.jpg": (0.04, 0.03, 0.97, 0.82),
    "naca_tn_1598_Figure9.jpg": (0.05, 0.03, 0.95, 0.83),
    "naca_tn_2962_Figure_26.jpg": (0.04, 0.52, 0.48, 0.76),
}


def fans_farms():
    """Return the paths of ``fans`` that training may use, and those of the held-out farms."""
    photos = fans().drop_duplicates("path").sort_values("path")
    held = photos.group.str.extract(r"^([A-Za-z]*)", expand=False).isin(HELD_OUT_FARMS)
    return list(map(Path, photos.path[~held])), list(map(Path, photos.path[held]))


def ice_free():
    """Return the paths of real blades without ice, by set."""
    others, held = fans_farms()
    return {
        "fans, held-out farms": held,
        "fans, farms open to training": others,
        "wtbid": sorted(data_home().glob("damage/wtbid/*.jpg")),
        "fixed_camera": sorted(data_home().glob("icing/fixed_camera/*.jpg")),
    }


def airframe_ice():
    """Return the panels of real ice, with those apart whose photos give training its textures."""
    sets = {"airframe_ice, unseen": [], "airframe_ice, gives training textures": []}
    unseen, seen = sets.values()
    for name, box in PANELS.items():
        photo = open_image(data_home() / "icing/airframe_ice" / name)
        panel = np.asarray(photo.crop(np.multiply(box, photo.size * 2).tolist()))
        (seen if f"airframe_ice/{name}" in ICE["train"] else unseen).append(panel)
    return sets
