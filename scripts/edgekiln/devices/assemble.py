"""Adds to a kit all that is the same for every device."""

import shutil
from pathlib import Path

from edgekiln import runtime
from edgekiln.devices.contents import Contents, KitRequest
from edgekiln.devices.cpp.parts import namespace_of
from edgekiln.devices.cpp.write import write_cpp
from edgekiln.devices.templates import render
from edgekiln.records.manifest import BuildSections, Manifest
from edgekiln.records.speed import describe_speed
from edgekiln.records.verdict import gate_states
from edgekiln.records.wording import describe_shape
from edgekiln.runtime.arrays import Network
from edgekiln.runtime.backends.loading import package_of
from edgekiln.runtime.bundle.known import write_answer
from edgekiln.runtime.bundle.manifest import seal
from edgekiln.runtime.tasks.pictures import read_picture

LABELS = "labels.txt"
DEPENDS_ON = ("runtime/**/*.py", "runtime/LICENSE")


def write_kit(folder: Path, request: KitRequest, contents: Contents, network: Network, build: BuildSections) -> None:
    """Complete a folder that the device's `write_files` has filled. `network` runs the kit's model on this host."""
    _write_programs(folder, contents)
    if request.spec.labels:
        (folder / LABELS).write_text("".join(f"{label}\n" for label in request.spec.labels), encoding="utf-8")
    readme = render(
        "edgekiln.devices",
        "README.md.j2",
        request=request,
        contents=contents,
        spec=request.spec,
        namespace=namespace_of(request.target),
        shape_of=describe_shape,
        gates=gate_states(build.get("gates", [])),
        accuracy=build.get("accuracy"),
        judged_by=build.get("judged_by"),
        speed=" ".join([describe_speed(build["speed"]), *build["speed"]["caveats"]]) if "speed" in build else None,
    )
    (folder / "README.md").write_text(readme, encoding="utf-8")
    outputs = write_answer(folder, read_picture(request.picture), request.spec, network, contents.bit_exact)
    if contents.cpp:
        write_cpp(folder, request.target, request.precision, request.spec, contents.cpp, outputs)
    manifest = Manifest(
        format=max(request.spec.format, contents.format),
        kind="kit" if contents.compiler else "bundle",
        target=request.target,
        device=request.device,
        precision=request.precision,
        backend=contents.backend,
        compiler=contents.compiler,
        model_file=contents.model_file,
        detector=request.spec.to_json(),
    )
    seal(folder, {**contents.manifest, **build, **manifest})


def _write_programs(folder: Path, contents: Contents) -> None:
    """Copy the runtime, less the back ends of other devices."""
    source = Path(runtime.__file__).parent
    own = {package_of(name) for name in (contents.backend, contents.compiler) if name}
    for file in (file for pattern in DEPENDS_ON for file in source.parent.glob(pattern)):
        if file.parent.parent != source / "backends" or file.parent.name in own:
            copy = folder / file.relative_to(source.parent)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
    for program in ("detect", "selftest", *(["compile"] if contents.compiler else [])):
        (folder / program).write_text(render("edgekiln.devices", "program.sh.j2", program=program))
        (folder / program).chmod(0o755)
