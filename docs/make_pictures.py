"""Draw the README's pictures from the data in ``WINDML_DATA``: ``python -m docs.make_pictures``.

Name some of repair, visits, boxes, ice and tower to draw only those.
"""

import io
import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
from PIL import Image

from benchmarks import damage_sets
from benchmarks.icing_test_set import ICE, ice_photos
from benchmarks.winter.frames import cases
from windml import clutter, damage, datasets, faults, icing, tower_radar
from windml.vision.samples.sources import fingerprints

DOCS = Path(__file__).resolve().parent
MAX_BYTES = 150_000
MONDAY = "2020-02-10 07:00"  # After a stormy weekend.
PHOTOS = (
    "T79BladeB1706254196_jpg.rf.2866",
    "ASP55BladeA1703858391_jpg.rf.8f93",
    "N53BBladeB20231226125108035257_jpg.rf.0618",
)
ICE_CASE = 4


def render(figure, dpi):
    """Return a figure as a picture."""
    figure.savefig(file := io.BytesIO(), format="png", dpi=dpi)
    return Image.open(file).convert("RGB")


def side_by_side(pictures, gap=8):
    """Join pictures of one height."""
    joined = Image.new(
        "RGB", (sum(each.width + gap for each in pictures) - gap, pictures[0].height), "white"
    )
    left = 0
    for picture in pictures:
        joined.paste(picture, (left, 0))
        left += picture.width + gap
    return joined


def repair():
    """Zoom the repair's plot in on the wind farms at the edge of a storm."""
    sweep = clutter.read_sweep(*datasets.fetch_nexrad("KLOT20210729_123848_V06"))
    clean = clutter.repair(sweep, clutter.ClutterDetector.pretrained().detect(sweep, "uswtdb"))
    figure = clutter.plot_repair(clean, range_km=90)
    for axes in figure.axes:
        axes.set(xlim=(-70, -18), ylim=(-78, -28))
        for label in list(axes.texts):
            label.remove()
    figure.axes[-1].images[0].colorbar.set_label("Reflectivity removed (dB)")
    return render(figure, 72)


def visits():
    """Photograph the top of a fleet report in a browser."""
    from playwright.sync_api import sync_playwright

    log = faults.read_log(datasets.data_home() / "alarms/kelmarsh")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        faults.write_report(None, log, report := Path(folder) / "fleet.html", at=MONDAY)
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1120, "height": 900}, device_scale_factor=1.15)
        page.goto(report.as_uri())
        top, bottom = (page.locator(f"#s{number}").bounding_box()["y"] for number in (1, 2))
        clip = {"x": 0, "y": top - 6, "width": 1120, "height": bottom - top - 16}
        return Image.open(io.BytesIO(page.screenshot(clip=clip))).convert("RGB")


def boxes():
    """Inspect photos of turbines that the shipped detector was not trained on."""
    model, photos = damage.DamageDetector.pretrained(), damage_sets.fans().drop_duplicates("path")
    seen = photos.group[np.isin(fingerprints(list(photos.path)), model.seen_)]
    pictures = []
    for name in PHOTOS:
        [photo] = photos[photos.path.str.contains(name, regex=False)].itertuples()
        if photo.group in set(seen):
            raise SystemExit(f"The detector was trained on the turbine of {name}. Choose another.")
        figure = damage.plot_findings(damage.inspect_flight(model, photo.path))
        figure.set_size_inches(3.2, 3.2)
        figure.axes[0].set_title("")
        pictures.append(render(figure, 132))
    return side_by_side(pictures, gap=0)


def ice():
    """Outline the benchmark's ice, at the site that the shipped ice finder was not trained on."""
    # The licence of the other test photos, of ice on aircraft, keeps them out of the manual.
    pairs = zip(ICE["test"], ice_photos("test"), strict=True)
    frost = [photo for name, photo in pairs if name.startswith("frost/")]
    with mock.patch("benchmarks.winter.ice.ice_photos", return_value=frost):
        iced = [case for case in cases("envB", None, ["snowy ground"], ICE_CASE + 1) if case.iced]
    [found] = icing.IceFinder.pretrained().judge([iced[-1].image])
    if found.label != "ice":
        raise SystemExit(f"The ice finder calls this frame {found.label}. Choose another.")
    frame = Image.fromarray(iced[-1].image).resize((636, 358), Image.Resampling.LANCZOS)
    return side_by_side([frame, found.outline(frame)])


def tower():
    """Explain a simulated pass at a higher rotor speed than any in training."""
    slow, known = tower_radar.simulate_passes(90, rotation_speed=(7, 11))
    fast, _ = tower_radar.simulate_passes(1, rotation_speed=(12, 13.5), random_state=1)
    model = tower_radar.BladeRecognizer(random_state=0).fit(slow, known.label)
    figure = tower_radar.plot_explanation(model, fast[0])
    figure.set_size_inches(10, 2.7)
    figure.axes[0].set_ylim(540, 240)
    return render(figure, 128)


PICTURES = {
    "repair.png": repair,
    "visits.png": visits,
    "boxes.jpg": boxes,
    "ice.jpg": ice,
    "tower.jpg": tower,
}


def main(names):
    """Write the pictures, and keep each one small."""
    for file, draw in PICTURES.items():
        if names and draw.__name__ not in names:
            continue
        picture, path = draw(), DOCS / file
        if path.suffix == ".png":
            picture = picture.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
        picture.save(path, optimize=True, quality=80)
        if (size := path.stat().st_size) > MAX_BYTES:
            raise SystemExit(f"{path} takes {size:,} bytes. Make it smaller.")
        print(f"{file}: {size // 1000} KB")


if __name__ == "__main__":
    main(sys.argv[1:])
