"""The jobs that take one target from its inputs to its archives."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edgekiln.config.schema import KIT_SUFFIX, Config
from edgekiln.config.targets import Target
from edgekiln.devices.tensorrt.gpus import rtx_capabilities
from edgekiln.devices.vitis.arch import read_arch
from edgekiln.devices.vitis.dpu import Dpu, stock_fingerprint
from edgekiln.devices.vitis.toolchain import QUANTIZED_GRAPH
from edgekiln.plan.inputs import calibration_job, evaluation_job, read_job
from edgekiln.plan.jobs import Input, Job, Made
from edgekiln.plan.recipe import describe_edgekiln, resolved_config
from edgekiln.store.records import EXPORT, RECORD

_DEVICE_KEYS = {"batch", "workspace", "compute_capabilities"}


@dataclass(frozen=True)
class Goal:
    """What a name on the command line builds: a target's bundle, or its kit."""

    name: str
    target: str
    archive: Made
    report: Made
    verdict: Made

    @property
    def packed(self) -> Path:
        """The folder that the archive holds."""
        ((_, manifest),) = self.archive.job.named_inputs()
        return Path(manifest.path).parent


def plan_target(config: Config, name: str, lock_file: str, root: Path) -> list[Goal]:
    """The target's goals. Raises KilnError if its hardware cannot be told, or its gate could not judge."""
    target = config.targets[name]
    dpu = {"fingerprint": _fingerprint(target)} if target.family == "vitis" else {}
    rtx_capabilities(target.device, target.compute_capabilities or ())  # refuses one that NVIDIA does not have
    toolchain = {"toolchain": _toolchain(config, target)}
    read = read_job(config, target.model, lock_file)
    calibration = calibration_job(config, target, lock_file)
    evaluation = evaluation_job(config, target, lock_file, calibration)
    pictures = calibration.file("pictures.zip") if calibration else None
    if target.family == "vitis":
        file = _dpu_graph(target, read, pictures, dpu, toolchain)
    else:
        file = _exported_file(target, read, pictures)

    sample = calibration or evaluation
    on_device: dict[str, Any] = {"environment": file.job.environment, "family": target.family}
    shipped: dict[str, Any] = {"file": file, "export": file.job.file(EXPORT)}
    check = Job(
        "check_file",
        target.model,
        {**shipped, "model": read.file("model.npz"), "pictures": sample.file("pictures.zip") if sample else None},
        {"family": target.family, "precision": target.chosen_precision, "quantizer": target.quantizer},
        **on_device,
    )
    scored = _detections(target, read, evaluation, shipped, on_device) if evaluation else {}
    judged = {"checks": check.file("checks.json"), "export": shipped["export"], **scored}
    if scored and pictures:
        judged |= {"model": read.file("model.npz"), "calibration": pictures}
    settings = {"limits": target.evaluation.limits if target.evaluation else None, "precision": target.chosen_precision}
    verdict = Job("judge_gates", name, judged, settings).file("verdict.json")

    records: list[Input] = [job.file(RECORD) for job in verdict.job.chain if job.step != "fetch_source"]
    facts = {"verdict": verdict, "export": shipped["export"], "records": records}
    recipe = {"config": resolved_config(config, name, dpu), "edgekiln": describe_edgekiln(root)}
    about = {"target": name, "device": target.device, "precision": target.chosen_precision, "recipe": recipe}
    shown = {**facts, **scored, "picture": check.file("picture.png")}
    report = Job("write_report", name, shown, about, is_artifact=True).file("report.html")
    kit = Job(
        "assemble_kit" if target.compiled else "assemble_bundle",
        name,
        {**facts, **shipped, "picture": check.file("picture.png"), "after": report},
        {
            **about,
            "family": target.family,
            "device_settings": dpu | target.model_dump(include=_DEVICE_KEYS, exclude_none=True),
        },
        is_artifact=True,
        **on_device,
    )
    goals = []
    if target.compiled:
        manifest = kit.file("kit/manifest.json")
        goals.append(Goal(name + KIT_SUFFIX, name, _archive("pack_kit", name + KIT_SUFFIX, manifest), report, verdict))
        builds_here = target.device == "rtx" and not target.toolchain
        environment = "tensorrt" if builds_here else "base"
        kit = Job("compile_kit", name, {"kit": manifest}, {}, toolchain, environment=environment, is_artifact=True)
    return [*goals, Goal(name, name, _archive("pack_bundle", name, kit.file("bundle/manifest.json")), report, verdict)]


def _toolchain(config: Config, target: Target) -> dict[str, Any] | None:
    """The toolchain that the target names, or else the one named after its vendor's tools."""
    name = target.toolchain or (None if target.device == "rtx" else target.family)
    return config.toolchains[name].model_dump() if name in config.toolchains else None


def _fingerprint(target: Target) -> int:
    if target.arch:
        fingerprint = read_arch(Path(target.arch), target.overlay)
    else:
        fingerprint = target.fingerprint or stock_fingerprint(target.device, target.overlay)
    Dpu.from_fingerprint(fingerprint)  # refuses one that is not of a supported DPU
    return fingerprint


def _dpu_graph(
    target: Target, read: Job, pictures: Made | None, dpu: dict[str, int], toolchain: dict[str, Any]
) -> Made:
    replace_mish = target.replace_mish.replace("-", "_") if target.replace_mish else None
    prepare = Job("prepare_dpu", target.model, {"model": read.file("model.npz")}, {**dpu, "replace_mish": replace_mish})
    inputs: dict[str, Any] = {
        "model": prepare.file("model.npz"),
        "original": read.file("model.npz"),
        "prepared": prepare.file(EXPORT),
        "pictures": pictures,
    }
    settings = {"replace_mish": replace_mish, "tuning": None if target.tuning == "auto" else target.tuning}
    if target.quantizer == "vai_q_tensorflow":
        return Job("quantize_vai_q", target.model, inputs, settings, toolchain).file(QUANTIZED_GRAPH)
    return Job("quantize_dpu", target.model, inputs, {**settings, "split_heads": target.split_heads}).file(
        QUANTIZED_GRAPH
    )


def _exported_file(target: Target, read: Job, pictures: Made | None) -> Made:
    inputs: dict[str, Any] = {"model": read.file("model.npz")}
    if target.family == "tensorflow":
        return Job("export_tensorflow", target.model, inputs, environment="tensorflow").file("model.pb")
    if target.family == "unity":
        return Job("export_unity", target.model, inputs, {"device": target.device}).file("model.onnx")
    if pictures:
        quantize = Job("quantize_onnx", target.model, {**inputs, "pictures": pictures})
        inputs |= {"quantized": quantize.file("model.onnx"), "described": quantize.file(EXPORT)}
    settings = {"precision": target.chosen_precision, **target.model_dump(include={"device", "outputs", "batch"})}
    return Job("export_onnx", target.model, inputs, settings).file("model.onnx")


def _detections(
    target: Target, read: Job, evaluation: Job, shipped: dict[str, Any], on_device: dict[str, Any]
) -> dict[str, Any]:
    pictures = evaluation.file("pictures.zip")
    original = Job("detect_float", target.model, {"model": read.file("model.npz"), "pictures": pictures})
    ours = Job(
        "detect_shipped", target.model, {**shipped, "pictures": pictures}, {"family": target.family}, **on_device
    )
    return {"pictures": pictures, "original": original.file("detections.json"), "shipped": ours.file("detections.json")}


def _archive(step: str, name: str, manifest: Made) -> Made:
    job = Job(step, manifest.job.subject, {"manifest": manifest}, {"name": name}, environment="base", is_artifact=True)
    return job.file(f"{name}.tar.gz")
