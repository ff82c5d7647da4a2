"""Faster R-CNN: its geometry, its score, Pascal VOC files, and learning."""

import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from clearwood import debug, nn, zoo
from clearwood.errors import DataError, DataWarning
from clearwood.zoo.faster_rcnn import boxes, network
from clearwood.zoo.faster_rcnn.network import Detections
from clearwood.zoo.faster_rcnn.precision import average_precisions
from clearwood.zoo.readers.voc import Objects, read_voc
from clearwood.zoo.scenes import shapes

SCENES = shapes.scenes(80)


def objects(found, labels=None, difficult=()):
    labels = np.array(labels or [0] * len(found), np.intp)
    return Objects(np.reshape(found, (-1, 4)) * 1.0, labels, np.isin(range(len(found)), difficult))


def detections(found, scores, labels=None):
    return Detections(*objects(found, labels)[:2], np.array(scores, float))


def random_boxes(count, generator):
    corners = generator.integers(0, 12, (count, 2))
    return np.hstack([corners, corners + generator.integers(1, 9, (count, 2))])


def test_empty_boxes_and_no_boxes():
    assert boxes.iou([2, 2, 2, 2], [2, 2, 2, 2]) == 0
    assert boxes.iou([0, 0, 1, 1], [2, 2, 3, 3]) == 0
    assert boxes.suppress(np.empty((0, 4)), [], 0.5).tolist() == []


def test_an_image_without_boxes_trains_with_a_box_loss_of_zero():
    detector, generator = network.Network(2, 3, [16, 32]), np.random.default_rng(0)
    losses = detector.losses(generator.random((1, 40, 50, 3)), [objects([])], generator)
    assert losses["box_loss"].item() == losses["anchor_box_loss"].item() == 0
    total = sum(losses.values())
    total.backward()
    assert 0 < total.item() < np.inf
    assert all(np.isfinite(parameter.grad).all() for parameter in detector.parameters())


def test_iou_is_what_counting_pixels_gives():
    some = random_boxes(30, np.random.default_rng(0))
    covered = [{(x, y) for x in range(a, c) for y in range(b, d)} for a, b, c, d in some]
    counted = [[len(one & other) / len(one | other) for other in covered] for one in covered]
    np.testing.assert_allclose(boxes.iou(some, some), counted)


def test_suppression_keeps_just_the_boxes_that_no_better_kept_one_overlaps():
    generator = np.random.default_rng(0)
    some, scores = random_boxes(200, generator), generator.random(200)
    kept = boxes.suppress(some, scores, 0.25)
    is_beaten = (boxes.iou(some, some[kept]) > 0.25) & (scores[:, None] < scores[kept])
    assert sorted(kept) == np.flatnonzero(~is_beaten.any(axis=1)).tolist()
    assert (np.diff(scores[kept]) < 0).all()
    assert boxes.suppress(some, scores, 0.25, most=3).tolist() == kept[:3].tolist()


def test_offsets_are_the_papers_and_decode_to_their_boxes():
    box, anchor = np.array([[0.0, 10, 40, 20]]), np.array([[0.0, 0, 20, 20]])
    offsets = boxes.encode(box, anchor)
    np.testing.assert_allclose(offsets, [[0.5, 0.25, np.log(2), np.log(0.5)]])
    np.testing.assert_allclose(boxes.decode(offsets, anchor), box, atol=1e-12)


def test_anchors_lie_on_the_centres_of_their_cells():
    anchors = boxes.anchors((2, 3), 8, [10, 20]).reshape(2, 3, 2, 3, 4)
    assert anchors[1, 2, 0, 1].tolist() == [15, 7, 25, 17]
    np.testing.assert_allclose(boxes.sides(anchors[0, 0, 1]).prod(axis=1), 400)


def test_an_anchor_is_on_an_object_on_the_background_or_left_out():
    truth = objects([[0, 0, 10, 10], [50, 50, 52, 52]], [0, 4])
    anchors = np.array([[0, 0, 10, 9], [0, 0, 10, 5], [0, 0, 10, 2], [45, 45, 55, 55.0]])
    chosen = network.sample(anchors, truth, network.ANCHOR_RULE, np.random.default_rng(0))
    assert dict(zip(chosen.rows, chosen.labels, strict=True)) == {0: 1, 2: 0, 3: 5}


def test_both_stages_pass_the_gradient_check_through_roi_align(monkeypatch):
    nn.manual_seed(0)
    detector, scene = network.Network(2, 3, [16, 32]).astype(np.float64), SCENES[0]
    truth, weight = objects(scene.boxes, scene.kinds.tolist()), detector.from_coarse.weight
    regions = np.vstack([scene.boxes + 1.3, [[-4, 3, 20.5, 70]]])
    monkeypatch.setattr(detector, "propose", lambda *_: regions)  # They count as constants.

    def loss(value):
        weight.data = value
        generator = np.random.default_rng(0)
        return sum(detector.losses(scene.image[None] / 255, [truth], generator).values())

    loss(weight.data).backward()
    check = debug.check_gradient(lambda w: loss(w).item(), weight.grad, weight.data, n_checks=8)
    assert check.passed, str(check)


A, B, C, NOWHERE = [0, 0, 10, 10], [20, 0, 30, 10], [40, 0, 50, 10], [90, 90, 99, 99]


@pytest.mark.parametrize(
    ("truth", "found", "expected"),
    [
        (objects([A, B]), [A, B, NOWHERE], 1),
        (objects([A, B]), [], 0),
        (objects([A, B, C]), [A, NOWHERE, B], (1 + 2 / 3) / 3),
        (objects([A, B]), [NOWHERE, A, B], 2 / 3),  # The later, better precision counts for both.
        (objects([A, B]), [A, A, B], (1 + 2 / 3) / 2),  # The second box on an object is wrong,
        (objects([A, [1, 0, 11, 10]]), [A, A], 1 / 2),  # even with a free one nearly as close.
        (objects([A, B], difficult=[0]), [A, A, B], 1),
        (objects([A]), [[0, 0, 10, 5]], 1),
        (objects([A]), [[0, 0, 10, 4.9]], 0),
    ],
)
def test_average_precision_is_that_worked_by_hand(truth, found, expected):
    scores = -np.arange(len(found))
    for order in (slice(None), slice(None, None, -1)):
        given = detections(found[order], scores[order])
        assert average_precisions([given], [truth]) == pytest.approx({0: expected})


def test_detections_are_ranked_across_images_and_match_only_their_own_image_and_class():
    truths = [objects([A, B], [0, 1]), objects([]), objects([C])]
    found = [detections([A, B, B], [0.7, 0.6, 0.9], [0, 0, 2]), detections([A], [0.8])]
    found.append(detections([C], [0.5]))
    assert average_precisions(found, truths) == {0: 0.5, 1: 0}  # Miss, hit, miss, hit.


def annotation(*entries, size=(96, 64)):
    box = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    inner = (
        f"<name>{name}</name><bndbox>{box.format(*edges)}</bndbox>" for name, *edges in entries
    )
    head = "<annotation><size><width>{}</width><height>{}</height></size>".format(*size)
    return head + "".join(f"<object>{each}</object>" for each in inner) + "</annotation>"


def write(folder, count, image="JPEGImages/{}.png", note="Annotations/{}.xml", name=None):
    for row, scene in enumerate(SCENES[:count]):
        paths = folder / image.format(row), folder / note.format(row)
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(scene.image).save(paths[0])
        names = [name or shapes.NAMES[kind] for kind in scene.kinds]
        edges = (scene.boxes + np.array([1, 1, 0, 0])).astype(int)
        paths[1].write_text(annotation(*zip(names, *edges.T, strict=True)))
    return [str(folder)]


@pytest.mark.parametrize(
    "places",
    [
        (),
        ("{}.png", "{}.xml"),
        ("{}.png", "{}.png.xml"),
        ("set/photos/{}.BMP", "set/labels/xml/{}.XML"),
    ],
)
def test_folders_and_zips_give_the_boxes_that_were_drawn(tmp_path, places):
    folder = write(tmp_path / "set", 5, *places)
    for sources in (folder, [shutil.make_archive(tmp_path / "set", "zip", tmp_path, "set")]):
        read = read_voc(sources, 48)
        assert read.classes == list(shapes.NAMES) and not read.skipped
        for scene, image, found in zip(SCENES[:5], read.images, read.objects, strict=True):
            assert image.shape == (32, 48, 3)
            np.testing.assert_equal((2 * found.boxes, found.labels), (scene.boxes, scene.kinds))


CAT = annotation(("Käse", 11, 21, 30, 40))


@pytest.mark.parametrize(
    "content",
    [
        CAT.encode("utf-8-sig"),
        CAT.encode("utf-16"),
        f'\n<?xml version="1.0" encoding="ISO-8859-1"?>\r\n{CAT}'.encode("latin-1"),
        CAT.replace("Käse", "\n KA\u0308SE ").replace(">30<", "> 30.0 <").encode(),
        CAT.replace("<annotation>", '<annotation xmlns="urn:tool" verified="yes">').encode(),
        CAT.replace("<name>", "<part><name>eye</name><bndbox/></part><name>").encode(),
        CAT.replace("<object>", "<all><object>").replace("</object>", "</object></all>").encode(),
        annotation(("Käse", 11, 21, 30, 40), size=(0, 0)).encode(),
    ],
)
def test_an_annotation_reads_the_same_however_a_tool_saved_it(tmp_path, content):
    folder = write(tmp_path, 2, name="Käse")
    (tmp_path / "Annotations/1.xml").write_bytes(content)
    read = read_voc(folder, None)
    assert (read.classes, read.skipped) == (["Käse"], [])
    assert read.objects[1].boxes.tolist() == [[10, 20, 30, 40]]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("", "cannot be read as XML"),
        (CAT[:-20], "cannot be read as XML"),
        (f'<?xml version="1.0" encoding="none"?>{CAT}', "cannot be read as XML"),
        ("<html/>", "no VOC annotation"),
        (annotation(("a", 1, 1, 9, 9), size=(64, 96)), "turned or resized"),
        (annotation(("a", "1,5", 1, 9, 9)), "<xmin> is '1,5', not a number"),
        (annotation(("a", 1, "nan", 9, 9)), "<ymin> is 'nan'"),
        (annotation(("a", 1, 1, "", 9)), "<xmax> is missing"),
        (annotation(("", 1, 1, 9, 9)), "no name"),
        (CAT.replace("</object>", "<bndbox/></object>"), "several boxes"),
        (annotation(("a", 9, 1, 2, 9)), "no area"),
        (annotation(("a", 0.1, 0.1, 0.5, 0.5)), "in pixels"),
        (annotation(("a", 200, 1, 300, 9)), "outside"),
    ],
)
def test_a_broken_annotation_is_named_and_skipped(tmp_path, content, reason):
    folder = write(tmp_path, 3)
    (tmp_path / "Annotations/1.xml").write_text(content)
    read = read_voc(folder, None)
    [line] = read.skipped
    assert "Annotations/1.xml: " in line and reason in line
    assert len(read.images) == 2


def test_lists_give_the_parts_and_what_has_no_partner_is_named(tmp_path):
    folder = write(tmp_path, 7)
    (lists := tmp_path / "ImageSets/Main").mkdir(parents=True)
    for name, text in {
        "trainval": "0\r\n1\r\n2 \r\n",
        "val": "\ufeff1.png",
        "test": "2.xml\nJPEGImages\\3.BMP",
    }.items():
        (lists / f"{name}.txt").write_text(text, encoding="utf-8")
    (lists / "disc_test.txt").write_text("0")
    (tmp_path / "JPEGImages/5.png").unlink()
    (tmp_path / "Annotations/6.xml").unlink()
    read = read_voc(folder, None)
    assert read.splits == ["train", "validation", "test", "test"]
    assert [line.rpartition("/")[2] for line in read.skipped] == [
        "5.xml: it has no image",
        "4.png: it is in none of the lists of ImageSets",
        "6.png: it has no annotation",
    ]


def test_images_without_annotations_or_without_objects_are_refused(tmp_path):
    Image.new("L", (9, 9)).save(tmp_path / "a.png")
    with pytest.raises(DataError, match=r"no \.xml files"):
        zoo.FasterRCNN().fit(tmp_path)
    (tmp_path / "a.xml").write_text("<annotation/>")
    with pytest.raises(DataError, match="has an <object>"):
        zoo.FasterRCNN().fit(tmp_path)


def test_a_thin_image_is_no_trouble_and_a_crowded_one_is_named():
    model = zoo.FasterRCNN(steps=1, width=1, size=32, threshold=0).fit()
    model.size = 256
    for shape in ((1, 900, 3), (900, 5, 3)):
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            [found] = model.apply(np.full(shape, 99, np.uint8)).values["boxes"]
        assert (found >= 0).all() and (found <= np.tile(shape[1::-1], 2) + 1e-9).all()
    with pytest.warns(DataWarning, match="likeliest 100 boxes"):
        model.apply(SCENES[0].image)


def test_bccd_has_its_published_counts_less_two_boxes_without_area(data):
    read = read_voc([str(data / "images/bccd_voc.zip")], 16)
    assert [read.splits.count(part) for part in ("train", "validation", "test")] == [205, 87, 72]
    counts = np.bincount(np.concatenate([each.labels for each in read.objects]))
    assert dict(zip(read.classes, counts, strict=True)) == {
        "Platelets": 361,
        "RBC": 4153,
        "WBC": 372,
    }
    assert "00338.xml: only object 13" in read.skipped[0] and "00343.xml" in read.skipped[1]


def test_it_learns_to_find_shapes_and_answers_in_the_images_own_pixels(tmp_path):
    folder = write(tmp_path / "set", 80, name="$hape")
    (tmp_path / "set/Annotations/79.xml").write_text("<")
    model = zoo.FasterRCNN(steps=200, width=4, batch_size=2, learning_rate=0.01)
    with pytest.warns(DataWarning, match="79.xml"):
        model.fit(folder, out=tmp_path / "run")
    assert model.metrics_["average_precision_$hape"] > 0.8

    scene = shapes.scenes(82)[-1]
    Image.fromarray(scene.image).resize((960, 640)).save(tmp_path / "large.jpg")
    Image.new("L", (96, 64), 60).save(tmp_path / "nothing.png")
    inputs = [tmp_path / "large.jpg", tmp_path / "nothing.png"]
    output = zoo.load(tmp_path / "run").apply(inputs, out=tmp_path / "out")
    assert (boxes.iou(10 * scene.boxes, output.values["boxes"][0]).max(axis=1) > 0.5).all()
    assert output.text.endswith("nothing.png,,,,,,\n")
    assert Image.open(output.files[0]).size == (960, 640)
    assert Path(output.files[-1]).read_text() == output.text
