import json

import pytest

from edgekiln.devices.vitis.arch import read_arch
from edgekiln.errors import KilnError

CORE = {"DPU Arch": "DPUCZDX8G_ISA1_B3136", "fingerprint": "0x101000016010406", "name": "DPU Core 0"}
SOFTMAX = {"DPU Arch": "", "fingerprint": "0x0", "name": "DPU Core 2"}
VERSIONS = {"libxir.so": "Xilinx xir Version: 2.5.0", "target_factory": "target-factory.2.5.0"}
QUERY = json.dumps(
    {"DPU IP Spec": {"DPU Core Count": 2}, "VAI Version": VERSIONS, "kernels": [CORE, CORE, SOFTMAX]}, indent=4
)
PROMPT = "\x1b[01;32mroot@kv260\x1b[00m:~# "
TRANSCRIPT = f"{PROMPT}xdputil query\nWARNING: Logging before InitGoogleLogging()\n{QUERY}\n{PROMPT}"


def read(tmp_path, content, overlay=None):
    (tmp_path / "arch.json").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_arch(tmp_path / "arch.json", overlay)


@pytest.mark.parametrize(
    "content",
    [
        '{"fingerprint":"0x101000016010406"}',
        '\ufeff{ "fingerprint" : "0X0101000016010406" }\r\n',
        json.dumps({"fingerprint": 0x101000016010406}),
        '{"target": "DPUCZDX8G_ISA1_B3136"}',
        '{"target": "DPUCZDX8G_ISA1_B3136_0101000016010406"}',
        '{"target": "DPUCZDX8G_ISA1_B3136", "fingerprint": "0x101000016010406"}',
        QUERY,
        TRANSCRIPT,
        TRANSCRIPT.replace("\n", "\r\n").encode("utf-16"),  # PowerShell's redirection
        '            "fingerprint":"0x101000016010406",\n',  # through grep
        '\x1b[34m"fingerprint"\x1b[0m: \x1b[32m"0x101000016010406"\x1b[0m',  # through jq
    ],
)
def test_forms(tmp_path, content):
    assert read(tmp_path, content) == 0x101000016010406


@pytest.mark.parametrize(
    ("target", "overlay", "expected"),
    [
        ("ISA1_B4096", None, 0x101000016010407),
        ("ISA1_B4096", "vitis-3.0", 0x101000056010407),
        ("ISA1_B512", "vitis-3.0", 0x101000056010200),
        ("ISA0_B4096_MAX_BG2", None, 0x1000020F6014407),
        ("ISA0_B1152_MAX", None, 0x1000020F7012203),
        ("ISA0_B800_MIN", None, 0x100002022010101),
    ],
)
def test_a_name_is_resolved_in_the_overlays_release(tmp_path, target, overlay, expected):
    assert read(tmp_path, json.dumps({"target": f"DPUCZDX8G_{target}"}), overlay) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "names no DPU"),
        (json.dumps({"kernels": [SOFTMAX]}), "xmutil loadapp"),
        ('{"fingerprint": "B4096"}', "'B4096' is not a number"),
        ('{"fingerprint": "0x603000b16011861"}', "DPUCVDX8G"),
        ('{"target": "DPUCZDX8G_ISA1_B4069"}', "Did you mean 'DPUCZDX8G_ISA1_B4096'"),
        ('{"target": "DPUCZDX8G_ISA1_B4096", "fingerprint": "0x101000016010406"}', "vai_c would follow the target"),
        (QUERY.replace("10406", "10407", 1), "several DPUs: 0x101000016010406, 0x101000016010407"),
        (b"\x08\x00\x12", "binary"),
    ],
)
def test_faults_name_the_file(tmp_path, content, message):
    with pytest.raises(KilnError, match=rf"arch\.json.*{message}"):
        read(tmp_path, content)
