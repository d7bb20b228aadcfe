"""Compiling a bundle's C++, and calling its header from Python."""

import subprocess
from pathlib import Path

import numpy as np

from edgekiln.config import machine
from edgekiln.plan.conda import install_packages
from tests.support import needs

MOCKS = needs.ROOT / "tests" / "mocks" / "cpp"
STRICT = ["-std=c++17", "-Wall", "-Wextra", "-Wpedantic", "-Werror"]
SANITIZED = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]


def compile_cpp(source, program, *flags, compiler="g++"):
    package = "g++" if compiler == "g++" else "g++-aarch64-linux-gnu"
    command = [needs.program(compiler, package), *STRICT, source, "-o", program, *flags]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return program


def build_with_cmake(bundle, folder, *options):
    """Follow the bundle's README, and return the program."""
    cmake, flags = needs.program("cmake", "cmake"), f"-DCMAKE_CXX_FLAGS={' '.join(STRICT)}"
    for command in ([cmake, "-S", bundle / "cpp", "-B", folder, flags, *options], [cmake, "--build", folder]):
        result = subprocess.run(command, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
    return folder / "example"


def onnxruntime_prefix():
    prefix = machine.home() / "test-envs" / "onnxruntime-cpp"
    install_packages(prefix, ["onnxruntime-cpp * *cpu"])
    return prefix


def record(folder, inputs, outputs):
    """Write a run for the C++ mocks to replay. Each side maps names to arrays of four axes."""
    Path(folder).mkdir()
    tensors = [("in", *each) for each in inputs.items()] + [("out", *each) for each in outputs.items()]
    for index, (_, _, values) in enumerate(tensors):
        np.ascontiguousarray(values).tofile(Path(folder, str(index)))
    lines = [" ".join(map(str, (role, name, *values.shape))) for role, name, values in tensors]
    Path(folder, "tensors").write_text("\n".join(lines))
