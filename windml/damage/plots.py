"""Plots of findings and of their scores."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from windml.damage.inspection.results import Inspection
from windml.damage.scoring import BoxScores
from windml.errors import InputError
from windml.reporting.style import RED, styled


@styled
def plot_findings(inspection: Inspection, n_photos: int = 4) -> Figure:
    """Draw the first photos of an inspection, with their findings.

    Examples
    --------
    >>> from windml import damage
    >>> images, labels = damage.simulate_surfaces(12, size=32)
    >>> model = damage.DamageClassifier("lacb_ecbam", image_size=32).set_params(epochs=1)
    >>> len(plot_findings(damage.inspect_flight(model.fit(images, labels), images[:2])).axes)
    2
    """
    shown = list(inspection.overviews.items())[:n_photos]
    if not shown:
        raise InputError("This inspection has no pictures. Make it with pictures=True.")
    columns, rows = min(len(shown), 2), (len(shown) + 1) // 2
    tallest = max(picture.window[3] / picture.window[2] for _, picture in shown)
    figure = Figure(figsize=(4.5 * columns, (4.5 * min(tallest, 1) + 0.3) * rows))
    for number, (row, picture) in enumerate(shown, 1):
        axes, photo = figure.add_subplot(rows, columns, number), inspection.photos.iloc[row]
        axes.imshow(picture.image(), extent=(0, picture.window[2], picture.window[3], 0))
        axes.set_title(f"{Path(str(photo['photo'])).name[:24]}: {photo['status']}")
        axes.set_axis_off()
        for each in inspection.findings[
            inspection.findings["photo"] == photo["photo"]
        ].itertuples():
            (left, top), plate = each.box[:2], {"color": RED, "pad": 1}
            axes.add_patch(
                Rectangle((left, top), each.width_px, each.height_px, fill=False, color=RED)
            )
            text = f"{each.label} {each.probability:.0%}"
            axes.text(
                left, top, text, color="white", size=7, va="bottom", bbox=plate, in_layout=False
            )
    return figure


@styled
def plot_precision_recall(scores: BoxScores) -> Figure:
    """Draw each class's precision by recall, with a dot for the findings that are reported.

    Examples
    --------
    >>> from windml.damage import score_findings
    >>> box = {"label": ["crack"], "box": [(0, 0, 40, 20)]}
    >>> findings = pd.DataFrame({"photo": "a.jpg", "probability": 0.9, **box})
    >>> boxes = pd.DataFrame({"path": "a.jpg", "role": "damage", **box})
    >>> figure = plot_precision_recall(score_findings(findings, boxes))
    """
    figure = Figure(figsize=(6.5, 4))
    axes = figure.add_subplot(xlim=(0, 1.02), ylim=(0, 1.02), xlabel="Recall", ylabel="Precision")
    for row in scores.by_class.to_dict("records"):
        name = f"{row['class']} (AP {row['ap50']:.2f})"
        (line,) = axes.plot(scores.curves[row["class"]], label=name)
        if pd.notna(row["precision"]):
            axes.plot(row["recall"], row["precision"], "o", color=line.get_color())
    axes.set_title("At an IoU of 0.5. Dots are the model's own threshold.")
    if len(scores.by_class):
        figure.legend(loc="outside right upper")
    return figure
