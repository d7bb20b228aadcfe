#!/bin/sh
# Makes report.png again, from a fresh build of the demo. Needs chromium. Use: ./run sh docs/images/report.sh
set -eu
root=$(cd "$(dirname "$0")/../.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

snakemake demo_kv260_kit -s "$root/Snakefile" -d "$scratch" --cores 2 --workflow-profile none --scheduler greedy

[ "$(id -u)" = 0 ] && sandbox=--no-sandbox || sandbox=
chromium --headless $sandbox --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --host-resolver-rules="MAP * ~NOTFOUND" --hide-scrollbars \
    --user-data-dir="$scratch/profile" --window-size=1024,1150 --screenshot="$scratch/top.png" \
    "file://$scratch/artifacts/demo_kv260/report.html" 2>"$scratch/chromium.log" || cat "$scratch/chromium.log" >&2

# A palette keeps the file under 250 kB.
python - "$scratch/top.png" "$root/docs/images/report.png" <<'PYTHON'
import sys
from PIL import Image

page = Image.open(sys.argv[1]).convert("RGB")
page.quantize(256, Image.Quantize.MEDIANCUT, kmeans=1).save(sys.argv[2], optimize=True)
PYTHON
