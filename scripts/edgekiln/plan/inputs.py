"""The jobs that bring in models and pictures. Targets share them."""

from typing import NamedTuple

from edgekiln.config.inputs import SourceConfig
from edgekiln.config.schema import Config
from edgekiln.config.targets import Target
from edgekiln.digest import sha256_json
from edgekiln.errors import KilnError
from edgekiln.records.jobs import Given, Input, Job, Made
from edgekiln.records.steps import MODEL_FILE, FetchSource, GeneratePictures, SelectPictures
from edgekiln.sources.source import source_of

CALIBRATION_PICTURES = 100
_NEED_LABELS = ("max_ap_loss", "min_ap50", "max_drop")


def source_file(source: SourceConfig, key: str, lock_file: str) -> Input:
    if source.path and source.is_plain_path:
        return Given(source.path, key)
    urls = tuple(source.addresses)
    fetch = FetchSource[Input](
        file=Given(source.path, key) if source.path else None,
        source=source.model_dump(include={"sha256", "md5", "member", "name"}),
        lock_file=lock_file,
        key=key,
        urls_in=f"EDGEKILN_URLS_{sha256_json(urls)[:10]}",
    )
    return Job(fetch, key.partition(".")[2], "base", urls=urls).file(FetchSource.FILE)


class PlannedModel(NamedTuple):
    source: str
    model: Made
    original: Input | None  # see `ModelSource.original`


def plan_model(config: Config, target: Target, lock_file: str) -> PlannedModel:
    name = target.model
    model = config.models[name].model_copy(update={"size": target.size} if target.size else {})
    source = source_of(model)
    given = {key: getattr(model, key) for key in source.files}
    files = {key: source_file(each, f"models.{name}.{key}", lock_file) for key, each in given.items() if each}
    read = Job(source.plan_read(model, files), name)
    return PlannedModel(source.name, read.file(MODEL_FILE), read.file(source.original) if source.original else None)


def plan_calibration(config: Config, target: Target, lock_file: str) -> Made | None:
    if target.calibration is None or target.chosen_precision != "int8":
        return None
    dataset, count = target.calibration.dataset, target.calibration.images
    feeds_the_gate = target.evaluation is not None and target.evaluation.dataset in (None, dataset)
    images, _, shown = _dataset_files(config, dataset, lock_file)
    select = SelectPictures[Input](
        images=images,
        use="calibration",
        count=count or CALIBRATION_PICTURES,
        spare_some=feeds_the_gate and count is None,
        spread=_is_spread(config, target),
        folder=config.datasets[dataset].folder,
        shown=shown,
    )
    return Job(select, dataset).file(SelectPictures.PICTURES)


def plan_evaluation(config: Config, target: Target, lock_file: str, calibration: Made | None) -> Made | None:
    evaluation = target.evaluation
    dataset = evaluation and (evaluation.dataset or (target.calibration and target.calibration.dataset))
    if evaluation is None or (not dataset and "evaluation" not in target.model_fields_set):
        return None
    if not dataset:
        raise KilnError(
            "`evaluation` asks for the accuracy gate, but names no pictures. Add `dataset: NAME` to it, or remove it."
        )
    needing = [key for key in _NEED_LABELS if getattr(evaluation, key) is not None]
    task = config.models[target.model].task
    if config.models[target.model].onnx and task != "detect":  # other tasks have a figure to drop without labels
        needing = [key for key in needing if key != "max_drop"]
    has_boxes = task in (None, "detect")
    if needing and not has_boxes:
        raise KilnError(
            f"`evaluation.{needing[0]}` is a limit on the AP of boxes, and the model has `task: {task}`. Remove that "
            "key; `max_loss` and `min_agreement` apply to every task."
        )
    if needing and not (config.datasets[dataset].labels or config.datasets[dataset].generated):
        raise KilnError(
            f"`evaluation.{needing[0]}` needs labels, and the data set '{dataset}' has none. Give it `labels`, or "
            "remove that key."
        )
    images, labels, shown = _dataset_files(config, dataset, lock_file)
    select = SelectPictures[Input](
        images=images,
        labels=labels if has_boxes else None,
        leave_out=calibration,
        use="evaluation",
        count=evaluation.images,
        skip=evaluation.skip,
        chosen=evaluation.dataset is not None,
        spread=_is_spread(config, target),
        shown=shown,
        **config.datasets[dataset].model_dump(include={"folder", "labels_folder", "names", "keypoints"}),
    )
    return Job(select, dataset).file(SelectPictures.PICTURES)


def _is_spread(config: Config, target: Target) -> bool:
    """An ONNX model may be a classifier, whose set has a folder a class. A Darknet model's pictures go by name."""
    return config.models[target.model].onnx is not None


def _dataset_files(config: Config, name: str, lock_file: str) -> tuple[Input, Input | None, dict[str, str]]:
    """Return a data set's pictures, its labels, and what messages call them."""
    dataset = config.datasets[name]
    sources = {"images": dataset.images, "labels": dataset.labels}
    shown = {key: source.file_name if source else name for key, source in sources.items()}
    if dataset.generated:
        generate = GeneratePictures[Input](count=dataset.generated.count, seed=dataset.generated.seed)
        made = Job(generate, name).file(GeneratePictures.PICTURES)
        return made, made, shown
    assert dataset.images
    images = source_file(dataset.images, f"datasets.{name}.images", lock_file)
    if dataset.labels is None or dataset.labels == dataset.images:
        return images, images if dataset.labels else None, shown
    return images, source_file(dataset.labels, f"datasets.{name}.labels", lock_file), shown
