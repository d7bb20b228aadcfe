"""Small data sets in the layouts that training and labelling tools export."""

import json

from PIL import Image

from edgekiln.datasets.dataset import load_dataset
from edgekiln.records.steps import SelectPictures
from edgekiln.steps.common.runner import Step
from edgekiln.steps.select_pictures import select_pictures

ORANGE = (240, 120, 20)
ROW, BOX = "0.5 0.5 0.5 0.5", (10, 5, 20, 10)  # one box, as a YOLO row and in the pixels of `picture`


def picture(path, shade=0, size=(40, 20)):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, (*ORANGE[:2], 20 + shade)).save(path)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def voc_object(name, corners=(11, 6, 30, 15), more=""):
    box = "".join(
        f"<{tag}>{value}</{tag}>" for tag, value in zip(("xmin", "ymin", "xmax", "ymax"), corners, strict=True)
    )
    return f"<object><name>{name}</name>{more}<bndbox>{box}</bndbox></object>"


def voc(*objects, size=(40, 20)):
    return f"<annotation><size><width>{size[0]}</width><height>{size[1]}</height></size>{''.join(objects)}</annotation>"


def roboflow_coco(classes, class_of):
    """`class_of` gives each picture's one object."""
    categories = [{"id": 0, "name": "project", "supercategory": "none"}]
    categories += [{"id": index, "name": name, "supercategory": "project"} for index, name in enumerate(classes, 1)]
    images = [{"id": index, "file_name": name} for index, name in enumerate(class_of)]
    annotations = [
        {"image_id": index, "category_id": classes.index(name) + 1, "bbox": BOX}
        for index, name in enumerate(class_of.values())
    ]
    return json.dumps({"categories": categories, "images": images, "annotations": annotations})


def select(tmp_path, images, labels=None, use="evaluation", count=100, **options):
    """Run the step, and load what it wrote."""
    out = tmp_path / f".out-{use}"
    out.mkdir(exist_ok=True)
    shown = {"images": images.name, "labels": labels and labels.name}
    select_pictures(
        Step(out, out), SelectPictures(images=images, use=use, count=count, labels=labels, shown=shown, **options)
    )
    return load_dataset(out / "pictures.zip")


def names(dataset):
    return [sample.name for sample in dataset.samples]
