"""A mock of `xdputil query`."""

import json
import sys

from board_state import open_dpu

if sys.argv[1:] != ["query"]:
    sys.exit("xdputil.py: error: invalid choice")
core = {"DPU Arch": "DPUCZDX8G", "cu_name": "DPUCZDX8G:DPUCZDX8G_1", "fingerprint": hex(open_dpu())}
print(json.dumps({"DPU IP Spec": {"DPU Core Count": 1}, "kernels": [core]}, indent=4, separators=(",", ":")))
