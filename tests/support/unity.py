"""A Unity bundle whose C# is compiled and run with mono."""

import subprocess

import cv2
import numpy as np
import onnx

from edgekiln.devices.contents import KitRequest
from edgekiln.devices.unity import kit
from edgekiln.devices.unity.export import to_unity_onnx
from tests.support import needs

BARRACUDA, SENTIS = "unity-barracuda", "unity-sentis"
MOCKS = needs.ROOT / "tests" / "mocks" / "unity"
PICTURE = "coco/samples/dog.jpg"


class Bundle:
    def __init__(self, model, device, folder, with_unity=False):
        self.device, self.folder, self.assets = device, folder / "bundle", folder / "bundle" / "Unity"
        self.folder.mkdir()
        onnx.save(to_unity_onnx(model, device)[0], folder / "model.onnx")
        self.request = KitRequest("my-net", device, "fp32", folder / "model.onnx", model.spec, needs.data(PICTURE))
        self.contents = kit.write_files(self.folder, self.request)
        self.network = kit.read_network(self.request.file, model.spec)
        sources = [self.assets / f"{name}.cs" for name in ("Spec", "Pictures", "Decoder", "KnownAnswer")]
        if with_unity:
            sources = [*self.assets.glob("*.cs"), MOCKS / "Unity.cs", f"-define:UNITY;{device[6:].upper()}"]
        self.program = folder / "driver.exe"
        sources.append(f"-define:{model.spec.task.upper()}")
        compiler = [needs.program("mcs", "mono-mcs"), "-langversion:6", "-warnaserror", f"-out:{self.program}"]
        subprocess.run([*compiler, MOCKS / "Driver.cs", *sources], check=True)

    def run(self, *arguments):
        command = [needs.program("mono", "mono-mcs"), self.program, *map(str, arguments)]
        return subprocess.run(command, cwd=self.assets, check=True, stdout=subprocess.PIPE, text=True).stdout

    def boxes(self, *arguments):
        return np.array(self.run(*arguments).split(), float).reshape(-1, 6)

    def laid_out(self, planes):
        return planes.transpose(1, 2, 0) if self.device == BARRACUDA else planes

    def prepared(self, picture, bottom_up):
        """The network's input that the C# makes of a BGR picture."""
        cv2.cvtColor(picture, cv2.COLOR_BGR2RGBA)[:: -1 if bottom_up else 1].tofile(self.assets / "rgba.bytes")
        self.run("Prepare", "rgba.bytes", *picture.shape[1::-1], bottom_up)
        return np.fromfile(self.assets / "fed.bytes", "<f4")

    def store(self, heads):
        np.concatenate([self.laid_out(head).ravel() for head in heads]).tofile(self.assets / "heads.bytes")
        return "heads.bytes"


def assert_same_boxes(found, expected):
    assert len(found) == len(expected) > 0
    for row in expected:
        assert (np.abs(found - row) <= [0, 1e-4, 0.01, 0.01, 0.01, 0.01]).all(axis=1).any(), row


def rows(detections):
    return [(found.class_id, found.score, *found.box) for found in detections]
