"""The jobs that take one target from its inputs to its archives."""

from dataclasses import dataclass, replace
from pathlib import Path

from edgekiln.config.schema import KIT_SUFFIX, Config
from edgekiln.config.targets import Target
from edgekiln.devices.family import ExportInputs, planner_of
from edgekiln.devices.operators import plan_operator_check
from edgekiln.plan.inputs import PlannedModel, plan_calibration, plan_evaluation, plan_model
from edgekiln.plan.recipe import describe_edgekiln, resolved_config
from edgekiln.records.jobs import Given, Input, Job, Made
from edgekiln.records.manifest import Request
from edgekiln.records.spec import StepSpec
from edgekiln.records.steps import (
    EXPORT_FILE,
    AssembleBundle,
    AssembleKit,
    CheckFile,
    CompileKit,
    DetectFloat,
    DetectShipped,
    FetchSource,
    Judged,
    JudgeGates,
    OfferKit,
    PackBundle,
    PackKit,
    Scored,
    SelectPictures,
    WriteReport,
)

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
    """Return the target's goals. Raise KilnError if its hardware cannot be told, or its gate could not judge."""
    target = config.targets[name]
    planner = planner_of(target.family)
    hardware, chosen = planner.hardware(target), target.toolchain or planner.default_toolchain(target)
    toolchain = config.toolchains[chosen].model_dump() if chosen in config.toolchains else None
    model = plan_model(config, target, lock_file)
    supported = planner.plan_early_check(target, model.model)
    calibration = _after(supported, plan_calibration(config, target, lock_file))
    evaluation = _after(supported, plan_evaluation(config, target, lock_file, calibration))
    file = planner.plan_export(target, ExportInputs(model.model, calibration, toolchain))

    verdict, picture, scored = _plan_gates(name, target, model, file, calibration, evaluation)
    earlier = {job.folder: job for job in [*picture.job.chain, *verdict.job.chain]}  # the model's own steps first
    judged = Judged[Input](
        verdict=verdict,
        export=file.job.file(EXPORT_FILE),
        records=[job.record for job in earlier.values() if not isinstance(job.spec, FetchSource)],
        picture=picture,
        target=name,
        device=target.device,
        precision=target.chosen_precision,
        recipe=Request(config=resolved_config(config, name, hardware), edgekiln=describe_edgekiln(root)),
    ).values("input", "inputs", "setting")
    report = Job(WriteReport[Input](**judged, **scored.values("input")), name).file(WriteReport.PAGE)
    assemble = (AssembleKit if target.compiled else AssembleBundle)(
        **judged,
        file=file,
        report=report,
        family=target.family,
        device_settings=hardware | target.model_dump(include=_DEVICE_KEYS, exclude_none=True),
    )
    if target.is_swept:
        offer = OfferKit[Input](**assemble.values("input", "inputs", "setting", "after"), compiled=target.compiled)
        return [Goal(name, name, _on_device(offer, name, target, file).file(OfferKit.MANIFEST), report, verdict)]
    manifest = _on_device(assemble, name, target, file).file(assemble.MANIFEST)

    goals = []
    if target.compiled:
        kit = Job(PackKit[Input](manifest=manifest, name=name + KIT_SUFFIX), name, "base").file(PackKit.ARCHIVE)
        goals.append(Goal(name + KIT_SUFFIX, name, kit, report, verdict))
        tool, environment = planner.plan_compile(target, toolchain)
        manifest = Job(CompileKit[Input](kit=manifest, tool=tool), name, environment).file(CompileKit.MANIFEST)
    bundle = Job(PackBundle[Input](manifest=manifest, name=name), name, "base").file(PackBundle.ARCHIVE)
    return [*goals, Goal(name, name, bundle, report, verdict)]


def _after(supported: Made | None, pictures: Made | None) -> Made | None:
    """Have the pictures, and so the quantizer, wait for the check. Targets still share equal work, by the cache."""
    if not (supported and pictures and isinstance(pictures.job.spec, SelectPictures)):
        return pictures
    return pictures._replace(job=replace(pictures.job, spec=replace(pictures.job.spec, supported=supported)))


def _plan_gates(
    name: str, target: Target, model: PlannedModel, file: Made, calibration: Made | None, evaluation: Made | None
) -> tuple[Made, Made, Scored[Input]]:
    """Return the verdict, the picture for the known answer, and what the accuracy gate reads."""
    export, reference = file.job.file(EXPORT_FILE), f"sources.{model.source}.reference"
    check = CheckFile[Input](
        file=file,
        export=export,
        model=model.model,
        original=model.original,
        pictures=calibration or evaluation if target.known_picture is None else None,
        picture=Given(target.known_picture, f"targets.{name}.known_picture") if target.known_picture else None,
        source=model.source,
        family=target.family,
        precision=target.chosen_precision,
        quantizer=target.quantizer,
        board={"device": target.device, **hardware} if (hardware := planner_of(target.family).hardware(target)) else {},
    )
    checked, scored = _on_device(check, target.model, target, file, reference), Scored[Input]()
    if evaluation:
        original = DetectFloat[Input](
            model=model.model, original=model.original, pictures=evaluation, source=model.source
        )
        shipped = DetectShipped[Input](file=file, export=export, pictures=evaluation, family=target.family)
        scored = Scored(
            pictures=evaluation,
            original=Job(original, target.model, plugins=(reference,)).file(DetectFloat.RESULTS),
            shipped=_on_device(shipped, target.model, target, file).file(DetectShipped.RESULTS),
        )
    is_diagnosed = evaluation is not None and calibration is not None
    judge = JudgeGates[Input](
        **scored.values("input"),
        checks=checked.file(CheckFile.CHECKS),
        speed=checked.file(CheckFile.SPEED),
        min_fps=target.min_fps,
        supported=plan_operator_check(target, model.model),
        export=export,
        model=model.model if is_diagnosed else None,
        calibration=calibration if is_diagnosed else None,
        limits=target.evaluation.limits if target.evaluation else None,
        precision=target.chosen_precision,
    )
    return Job(judge, name).file(JudgeGates.VERDICT), checked.file(CheckFile.PICTURE), scored


def _on_device(spec: StepSpec[Input], subject: str, target: Target, file: Made, *plugins: str) -> Job:
    """Return a job that runs the shipped file, and so needs the family's kit module and that file's environment."""
    return Job(spec, subject, file.job.environment, (f"devices.{target.family}.kit", *plugins))
