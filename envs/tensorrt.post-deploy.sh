#!/bin/sh
# Made by envs/lock.py from envs/requests.toml.
set -eu
uv pip install --python "$CONDA_PREFIX/bin/python" --require-hashes --no-deps --no-build-isolation --compile-bytecode --requirement - <<'PINS'
filelock==4.7.0 --hash=sha256:4683ff145006a0a568ae9ebcacedab5b7c36974ff1852beb8d24eb543b68769b
tensorrt-rtx-cu12==1.7.1.116 --hash=sha256:3bcfb00458ebe24ad95a57f38702baed2f1a323783e30733e86c425abd7c2565
tensorrt-rtx-cu12-bindings==1.7.1.116 --hash=sha256:aea28353c9a0e724c60673db48adb0fe4a1970c5109be68a562a32845bc6d230
tensorrt-rtx-cu12-libs==1.7.1.116 --hash=sha256:68c2615fef1556e7721235682f460f3d78ab89df320a3f34a416367b144817a8
PINS
