"""The jobs that bring in models and pictures. Targets share them."""

from typing import Any

from edgekiln.config.inputs import Source
from edgekiln.config.schema import Config
from edgekiln.config.targets import Target
from edgekiln.errors import KilnError
from edgekiln.plan.jobs import Given, Input, Job
from edgekiln.store.digest import sha256_json

CALIBRATION_PICTURES = 100
_NEED_LABELS = ("max_ap_loss", "min_ap50", "max_drop")


def source_file(source: Source | None, key: str, lock_file: str) -> Input | None:
    if source is None:
        return None
    if source.path and source.is_plain_path:
        return Given(source.path, key)
    fields = source.model_dump(include={"sha256", "md5", "member", "name"})
    inputs: dict[str, Any] = {"file": Given(source.path, key)} if source.path else {}
    urls = tuple(source.addresses)
    local = {"source": fields, "lock_file": lock_file, "key": key, "urls_in": f"EDGEKILN_URLS_{sha256_json(urls)[:10]}"}
    return Job("fetch_source", key.partition(".")[2], inputs, local=local, urls=urls, environment="base").file("file")


def read_job(config: Config, name: str, lock_file: str) -> Job:
    model = config.models[name]
    sources = {"cfg": model.cfg, "weights": model.weights, "names": model.names}
    return Job(
        "read_darknet",
        name,
        {key: source_file(source, f"models.{name}.{key}", lock_file) for key, source in sources.items()},
        {"size": model.size, "masks": model.masks, "cfg_name": model.cfg.file_name},
        {"shown": {key: source.file_name for key, source in sources.items() if source}},
    )


def calibration_job(config: Config, target: Target, lock_file: str) -> Job | None:
    if target.calibration is None or target.chosen_precision != "int8":
        return None
    dataset, count = target.calibration.dataset, target.calibration.images
    feeds_the_gate = target.evaluation is not None and target.evaluation.dataset in (None, dataset)
    settings = {"count": count or CALIBRATION_PICTURES, "spare_some": feeds_the_gate and count is None}
    return _pictures_job(config, dataset, lock_file, "calibration", settings)


def evaluation_job(config: Config, target: Target, lock_file: str, calibration: Job | None) -> Job | None:
    evaluation = target.evaluation
    dataset = evaluation and (evaluation.dataset or (target.calibration and target.calibration.dataset))
    if evaluation is None or (not dataset and "evaluation" not in target.model_fields_set):
        return None
    if not dataset:
        raise KilnError(
            "`evaluation` asks for the accuracy gate, but names no pictures. Add `dataset: NAME` to it, or remove it."
        )
    needing = [key for key in _NEED_LABELS if getattr(evaluation, key) is not None]
    if needing and not (config.datasets[dataset].labels or config.datasets[dataset].generated):
        raise KilnError(
            f"`evaluation.{needing[0]}` needs labels, and the data set '{dataset}' has none. Give it `labels`, or "
            "remove that key."
        )
    settings = {"count": evaluation.images, "skip": evaluation.skip, "chosen": evaluation.dataset is not None}
    return _pictures_job(config, dataset, lock_file, "evaluation", settings, calibration)


def _pictures_job(
    config: Config, name: str, lock_file: str, use: str, settings: dict[str, Any], leave_out: Job | None = None
) -> Job:
    dataset = config.datasets[name]
    if dataset.generated:
        images: Input | None = Job("generate_pictures", name, {}, dataset.generated.model_dump()).file("pictures.zip")
        labels = images
    else:
        images = source_file(dataset.images, f"datasets.{name}.images", lock_file)
        same = dataset.labels == dataset.images
        labels = images if same else source_file(dataset.labels, f"datasets.{name}.labels", lock_file)
    shown = {
        key: source.file_name if source else name
        for key, source in (("images", dataset.images), ("labels", dataset.labels))
    }
    return Job(
        "select_pictures",
        name,
        {
            "images": images,
            "labels": labels if use == "evaluation" else None,
            "leave_out": leave_out.file("pictures.zip") if leave_out else None,
        },
        {"use": use, **settings},
        {"shown": shown},
    )
