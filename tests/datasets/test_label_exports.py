"""What labelling tools export. Each file marks the pixels from (20, 10) up to (40, 40)."""

import base64
import io
import json
import shutil

import numpy as np
import pandas as pd
import pycocotools.mask
import pytest
from PIL import Image, ImageOps

from windml.damage.inspection.flight import FINDING, Inspection
from windml.damage.report import flat_findings, write_coco
from windml.datasets import read_images
from windml.datasets.images.decode import list_images
from windml.datasets.labels.masks import read_masks
from windml.errors import DataWarning, InputError
from windml.reporting.export import write_csv

BOX = (20, 10, 40, 40)
MASK = np.pad(np.ones((30, 20), bool), ((10, 20), (20, 40)))
YOLO_BOX = f"0.375 {25 / 60} 0.25 0.5"


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def put(tmp_path):
    """Write text, JSON or pixels to a file, or else a photo of 80 by 60."""

    def write(name, content=None, **options):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            content = np.random.default_rng(list(name.encode())).integers(0, 255, (60, 80, 3))
        if isinstance(content, np.ndarray):
            Image.fromarray(content.astype(np.uint8)).save(path, **options)
        else:
            path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    return write


def boxes(source):
    photos = read_images(source, backgrounds=0)
    return list(zip(photos.label, photos.box, strict=True))


def coco(*entries, size=(80, 60)):
    return {
        "images": [{"id": 1, "file_name": "a.jpg", "width": size[0], "height": size[1]}],
        "categories": [{"id": 1, "name": "blade"}],
        "annotations": [{"image_id": 1, "category_id": 1, **entry} for entry in entries],
    }


def labelme(kind, points, **more):
    shape = {"label": "blade", "shape_type": kind, "points": points, **more}
    return {"shapes": [shape], "imageWidth": 80, "imageHeight": 60}


def cvat(shape):
    return f'<annotations><image name="a.jpg" width="80" height="60">{shape}</image></annotations>'


def voc(shape):
    return f"<annotation><object><name>blade</name>{shape}</object></annotation>"


def studio(kind, name="a.jpg", **value):
    result = {"from_name": "label", "type": kind, "original_width": 80, "original_height": 60}
    result["value"] = {kind: ["blade"], **value}
    return [
        {
            "data": {"image": f"/data/upload/1/0a1b2c3d-{name}"},
            "annotations": [{"result": [result]}],
        }
    ]


def studio_brush():
    values = np.repeat(255 * MASK.ravel(), 4)
    bits = f"{len(values):032b}{7:05b}" + "1111" * 4
    for run in np.split(values, np.flatnonzero(np.diff(values)) + 1):
        bits += f"100{len(run) - 1:016b}{run[0]:08b}"
    return np.packbits([bit == "1" for bit in bits]).tolist()


def painted():
    Image.new("L", (20, 30), 1).save(png := io.BytesIO(), "png")
    packed = pycocotools.mask.encode(np.asfortranarray(MASK, np.uint8))["counts"].decode()
    runs = [1210, *[30] * 39, 2420]
    square = [40, 20, 80, 20, 80, 80, 40, 80]
    return {
        "runs.json": coco({"iscrowd": 1, "segmentation": {"size": [60, 80], "counts": runs}}),
        "packed.json": coco({"segmentation": {"size": [60, 80], "counts": packed}}),
        "double.json": coco({"segmentation": [square]}, size=(160, 120)),
        "a.json": labelme(
            "mask", [[20, 10], [39, 39]], mask=base64.b64encode(png.getvalue()).decode()
        ),
        "cvat.xml": cvat(
            '<mask label="blade" left="20" top="9" width="20" height="31" rle="20, 600"/>'
        ),
        "studio.json": studio("brushlabels", rle=studio_brush()),
    }


@pytest.mark.parametrize("name", painted())
def test_outlines_give_the_box_and_the_mask(put, name):
    photo, file = put("a.jpg"), put(name, painted()[name])
    assert boxes(".") == boxes(file) == [("blade", BOX)]
    for source in (".", file, [file]):
        np.testing.assert_array_equal(read_masks(source, [photo])[0], MASK)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", labelme("rectangle", [[40, 40], [20, 10]])),
        ("a.json", labelme("linestrip", [[20, 10], [25, 40], [40, 12]])),
        ("all.json", coco({"bbox": [15, 15, 30, 20], "attributes": {"rotation": 90}})),
        ("all.xml", cvat('<box label="blade" xtl="15" ytl="15" xbr="45" ybr="35" rotation="90"/>')),
        ("all.xml", cvat('<ellipse label="blade" cx="30" cy="25" rx="10" ry="15"/>')),
        (
            "all.json",
            studio("rectanglelabels", x=50, y=50 / 3, width=37.5, height=100 / 3, rotation=90),
        ),
        (
            "a.xml",
            voc("<bndbox><xmin>21</xmin><ymin>11</ymin><xmax>40</xmax><ymax>40</ymax></bndbox>"),
        ),
        (
            "a.xml",
            voc(
                f"<robndbox><cx>30</cx><cy>25</cy><w>30</w><h>20</h>"
                f"<angle>{np.pi / 2}</angle></robndbox>"
            ),
        ),
        ("a.txt", f"0 {YOLO_BOX} 0.3 0.3 2 0.9 0.9 1"),
        ("a.txt", f"0 0.25 {1 / 6} 0.5 {1 / 6} 0.5 {2 / 3} 0.25 {2 / 3} 0.93"),
        ("t.csv", "file,label,left,top,right,bottom\na.jpg,blade,20,10,40,40"),
        ("t.csv", "file,label,xmin,ymin,width,height\na.jpg,blade,20,10,20,30"),
        ("t.csv", "file,label,x_center,y_center,w,h\na.jpg,blade,30,25,20,30"),
        ("t.csv", "file,label,bbox_x,bbox_y,bbox_width,bbox_height\na.jpg,blade,20,10,20,30"),
        ("t.csv", "file,width,height,class,x1,y1,x2,y2\na.jpg,160,120,blade,40,20,80,80"),
        ("t.csv", 'photo,label,box\na.jpg,blade,"(20, 10, 40, 40)"'),
    ],
)
def test_every_kind_of_box(put, name, content):
    put("a.jpg"), put("classes.txt", "blade"), put(name, content)
    assert boxes(name if name.endswith(".csv") else ".") == [("blade", BOX)]


@pytest.mark.parametrize("columns", ["x,y,w,h", "bbox,a,b,c", "xmin,ymin,xmax,c"])
def test_unclear_boxes_are_not_whole_photos(put, columns):
    put("a.jpg")
    with pytest.raises(InputError, match="has boxes"):
        read_images(put("t.csv", f"file,label,{columns}\na.jpg,crack,20,10,20,30"))


def test_a_circle_and_a_box_as_masks(put):
    photo = put("a.jpg")
    mask = read_masks(put("a.json", labelme("circle", [[40, 30], [40, 50]])), [photo])[0]
    assert mask.sum() == pytest.approx(np.pi * 20.5**2, rel=0.03)
    with pytest.raises(InputError, match="no polygons or brush"):
        read_masks(put("b.json", coco({"bbox": [1, 2, 3, 4]})), [photo])
    with pytest.raises(InputError, match="cover 7 of its 4800"):
        read_masks(
            put("b.json", coco({"segmentation": {"size": [60, 80], "counts": [7]}})), [photo]
        )


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_labels_from_a_tool_that_ignored_exif(put, orientation):
    (exif := Image.Exif())[274] = orientation
    photo = put("a.png", 255 * MASK, exif=exif)
    upright = ImageOps.exif_transpose(Image.open(photo))
    file = put("all.json", painted()["runs.json"])
    assert boxes(file) == [("blade", upright.getbbox())]
    np.testing.assert_array_equal(read_masks(file, [photo])[0], np.asarray(upright) > 0)


def test_a_crowd_is_neither_object_nor_background(put):
    put("a.jpg")
    put("all.json", coco({"bbox": [1, 1, 4, 4]}, {"bbox": [30, 0, 50, 60], "iscrowd": 1}))
    with pytest.warns(DataWarning, match="1 region marked as a crowd"):
        photos = read_images(".", patch_size=8)
    assert photos.label.tolist() == ["blade", *["background"] * 6]
    assert all(patch.window[2] <= 30 for patch in photos.path)


def test_tags_label_whole_photos(put):
    put("day1/a.jpg"), put("day2/b.jpg")
    put("all.json", studio("choices", choices=["oil"]) + studio("choices", "b.jpg", choices=["ok"]))
    assert read_images(".").label.tolist() == ["oil", "ok"]


def test_frames_beside_their_masks_keep_their_classes(put):
    put("background/b.jpg"), put("blade/a.jpg"), put("blade/a.json", painted()["a.json"])
    assert read_images(".").path.tolist() == ["background/b.jpg", "blade/a.jpg"]


def test_each_folder_has_its_own_classes(put):
    for folder, names in (("north", "crack\noil"), ("south", "oil\ncrack")):
        put(f"{folder}/a.jpg"), put(f"{folder}/a.txt", f"0 {YOLO_BOX}")
        put(f"{folder}/classes.txt", names)
    assert boxes(".") == [("crack", BOX), ("oil", BOX)]


def test_the_named_yaml_file_counts(put):
    for version in ("v1", "v2"):
        (
            put(f"set/images/{version}/a.jpg"),
            put(f"set/labels/{version}/a.txt", f"0 {YOLO_BOX} .3 .3"),
        )
        settings = f"val: [images/{version}]\nkpt_shape: [1, 2]\nnames: {{0: {version}}}"
        put(f"set/{version}.yaml", f"path: /their/disk\n{settings}")
    elsewhere = put("settings/mine.yaml", f"path: ../set\n{settings}")
    for source in ("set/v2.yaml", elsewhere):
        with pytest.warns(DataWarning, match="1 image that .* does not list"):
            photos = read_images(source, backgrounds=0)
        assert photos[["label", "box", "split"]].to_numpy().tolist() == [["v2", BOX, "valid"]]
    with pytest.raises(InputError, match="name different classes"):
        read_images("set")


@pytest.mark.parametrize("kind", ["yaml", "lists", "folders", "coco"])
def test_ways_to_state_a_split(put, kind):
    for name, side in (("a", "train"), ("b", "val")):
        if kind == "coco":
            put(f"{side}2017/a.jpg")
            put(f"annotations/instances_{side}2017.json", coco({"bbox": [20, 10, 20, 30]}))
            continue
        folder = f"{side}2017" if kind == "folders" else "all"
        put(f"images/{folder}/{name}.jpg"), put(f"labels/{folder}/{name}.txt", f"0 {YOLO_BOX}")
        if kind == "lists":
            put(f"ImageSets/Main/{side}.txt", name)
        elif kind == "yaml":
            put(f"{name}_list.txt", f"./images/all/{name}.jpg")
            put("data.yaml", "train: a_list.txt\nval: b_list.txt\nnames: [crack]")
    assert read_images(".", backgrounds=0).split.tolist() == ["train", "valid"]


@pytest.mark.parametrize(
    "mask", ["ground_truth/crack/a_mask.png", "crack/a.png", "crack/masks/a.png", "masks/other.png"]
)
def test_masks_are_not_photos(put, mask):
    put("crack/a.jpg"), put("good/a.png"), put(mask, 255 * MASK)
    assert read_images(".").label.tolist() == ["crack", "good"]
    assert len(list_images(".")) == 2


def test_a_day_gives_the_groups(put):
    put("a.jpg"), put("b.jpg"), put("c.jpg"), put("d.jpg")
    rows = "a.jpg,ice,N,2024-01-30 08:00,{}\nb.jpg,ok,N,2024-01-30 09:00,{}\n"
    rows += "c.jpg,ok,N,2024-01-31 08:00,{}\nd.jpg,ice,N,2024-02-01 08:00,{}"
    table = "file,label,site,Date,Camera ID\n" + rows
    days = read_images(put("t.csv", table.format(1, 1, 1, 1))).group
    assert days.tolist() == ["2024-01-30", "2024-01-30", "2024-01-31", "2024-02-01"]
    with pytest.warns(DataWarning, match="from 'Camera ID', and 'Date' is left out"):
        assert read_images(put("t.csv", table.format(1, 2, 3, 3))).group.tolist() == list("1233")


@pytest.mark.parametrize("sites", ["NSNSNS", "NNNSSW"])
def test_sites_that_cannot_be_held_out_are_no_groups(put, sites):
    photos = [put(f"{n}.jpg").name for n in range(6)]
    table = pd.DataFrame({"file": photos, "label": ["crack"] * 3 + ["ok"] * 3, "site": list(sites)})
    with pytest.warns(DataWarning, match="'site' gives no groups"):
        assert read_images(table).group.nunique() == 6
    assert read_images(table, columns={"group": "site"}).group.tolist() == list(sites)


@pytest.mark.parametrize(
    "points", [".3 .3", ".3 .3 .4 .6", ".3 .3 .93 .4 .6 .8 .7", ".3 .3 1 0 0 0"]
)
def test_poses_without_their_shape(put, points):
    put("a.jpg"), put("a.txt", f"0 {YOLO_BOX} {points}\n0 .35 .45 .125 .4 {points}")
    assert boxes(".")[0] == ("0", BOX)


@pytest.mark.parametrize(
    ("corners", "box"),
    [(".25 .2 .5 .2 .5 .6 0 .6 0 1", (0, 12, 40, 60)), (".5 .5 .55 .5 .55 .6", (40, 30, 44, 36))],
)
def test_polygons_that_resemble_poses(put, corners, box):
    put("a.jpg"), put("a.txt", f"0 {corners}")
    assert boxes(".") == [("0", box)]


def test_roboflows_tables(put):
    for side in ("train", "valid"):
        put(f"{side}/a.jpg")
        header = "filename,width,height,class,xmin,ymin,xmax,ymax"
        put(f"{side}/_annotations.csv", f"{header}\na.jpg,80,60,crack,20,10,40,40")
    photos = read_images(".", backgrounds=0)
    assert (photos.box.tolist(), photos.split.tolist()) == ([BOX, BOX], ["train", "valid"])


def test_masks_numbered_by_a_list_of_classes(put):
    put("a_mask.png", 2 * MASK + np.roll(MASK, 30, 1))
    put("_classes.csv", "Pixel Value, Class\n0, background\n1, tower\n2, blade\n")
    np.testing.assert_array_equal(read_masks(".", put("a.jpg"))[0], MASK)


def test_holes_and_denials_are_no_blade(put):
    labels = labelme("rectangle", [[20, 10], [39, 59]])
    for name, points in (("_background_", [[0, 40], [79, 59]]), ("no_blade", [[50, 0], [70, 9]])):
        labels["shapes"] += labelme("rectangle", points, label=name)["shapes"]
    put("renamed.json", labels | {"imagePath": "..\\photos\\a.jpg"})
    np.testing.assert_array_equal(read_masks(".", put("a.jpg"))[0], MASK)
    assert [label for label, _ in boxes(".")] == ["blade", "no_blade"]


def test_a_tagged_damage_without_a_box_is_no_background(put):
    put("a.jpg"), put("b.jpg"), put("c.jpg")
    images = '<image name="a.jpg"><box label="crack" xtl="20" ytl="10" xbr="40" ybr="40"/></image>'
    for name, tag in (("b", "crack"), ("c", "sound")):
        images += f'<image name="{name}.jpg"><tag label="{tag}"/></image>'
    put("annotations.xml", f"<annotations>{images}</annotations>")
    with pytest.warns(DataWarning, match="tag but no box, like b.jpg"):
        assert read_images(".", patches=False).label.tolist() == [("crack",), ()]


def test_label_studios_uploaded_names_and_tables(put):
    put("a (2).jpg"), put("a.jpg")
    put("p.json", studio("polygon", "a_2.jpg", points=[[25, 20], [50, 20], [50, 60]]))
    assert read_images("p.json", backgrounds=0).path[0].path == "a (2).jpg"
    choices = put("t.csv", "choice,image\ncrack,/data/upload/1/1a2b3c4d-a.jpg")
    assert read_images(choices).label.tolist() == ["crack"]
    with pytest.raises(InputError, match="shapes in place of labels"):
        read_images(pd.DataFrame({"image": ["a.jpg"], "label": ['[{"x": 25, "y": 9}]']}))


def test_shapes_in_another_format_are_not_passed_over(put):
    put("flight1/a.jpg"), put("flight2/b.jpg"), put("ml.json", [{"coordinates": {"x": 1}}])
    with pytest.warns(DataWarning, match="shapes in ml.json are left out"):
        read_images(".")


def inspect_into(folder, found, clean):
    findings = pd.DataFrame([[found, "crack", 0.9, BOX, *[None] * 6]], columns=FINDING)
    photos = pd.DataFrame({"photo": [found, clean], "width": 80, "height": 60})
    result = Inspection(findings, photos, ["crack"])
    write_csv(flat_findings(result), f"{folder}/findings.csv")
    write_coco(result, f"{folder}/findings.coco.json")


@pytest.mark.parametrize("name", ["findings.csv", "findings.coco.json", ""])
def test_findings_read_back_after_a_move(put, tmp_path, monkeypatch, name):
    put("job/flight/T1/a.jpg"), put("job/flight/T2/a.jpg")
    monkeypatch.chdir(tmp_path / "job/flight")
    inspect_into("../out", "T2/a.jpg", "T1/a.jpg")
    monkeypatch.chdir(tmp_path)
    assert boxes(f"job/out/{name}") == [("crack", BOX)]
    shutil.move("job", "moved")
    photos = read_images(f"moved/out/{name}", patch_size=8)
    assert {patch.path for patch in photos.path} == {str(tmp_path / "moved/flight/T2/a.jpg")}


@pytest.mark.parametrize("folder", ["set", "set/inspection"])
def test_findings_never_replace_labels(put, folder):
    put("set/oil/a.jpg"), put("set/ok/b.jpg")
    inspect_into(folder, "set/oil/a.jpg", "set/ok/b.jpg")
    assert read_images("set").label.tolist() == ["oil", "ok"]
