"""The board that the mocks of VART and xdputil share, as the environment describes it.

VART_MOCK_FINGERPRINT is that of the loaded DPU; without it none is loaded. XLNX_VART_FIRMWARE must name a file.
VART_MOCK_FAULT may be: rounding (seven values of each output are one off), wrong-outputs, or hung.
"""

import os
import resource
import sys

FAULT = os.environ.get("VART_MOCK_FAULT", "")


def abort(message):
    print(f"F0101 00:00:00.000000 1 {message}\n*** Check failure stack trace: ***", file=sys.stderr, flush=True)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.abort()


def open_dpu():
    """Return its fingerprint."""
    xclbin = os.environ.get("XLNX_VART_FIRMWARE", "")
    if not os.path.isfile(xclbin):
        abort(f"xrt_bin_stream.cpp:51] Check failed: fd_ > 0 (-1 vs. 0) , open({xclbin}) failed.")
    if not os.environ.get("VART_MOCK_FINGERPRINT"):
        abort("dpu_controller.cpp:44] Check failed: !the_factory_methods.empty()")
    return int(os.environ["VART_MOCK_FINGERPRINT"], 16)
