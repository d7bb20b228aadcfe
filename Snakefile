# edgekiln: ONNX and Darknet models in, checked bundles out. Run `snakemake` alone to list the targets.

import sys

from snakemake.utils import min_version

min_version("9.27")
sys.path.insert(0, str(workflow.current_basedir.join("scripts").get_path_or_uri(secret_free=True)))

from edgekiln.plan.snakemake.hooks import start

# Reads and checks config.yaml, and plans the jobs behind each of its names.
plan = start(workflow, config)


rule list_targets:
    """Lists what can be built. It comes first, so that a bare `snakemake` starts nothing."""
    localrule: True


include: "rules/inputs.smk"
include: "rules/export.smk"
include: "rules/dpu.smk"
include: "rules/gates.smk"
include: "rules/ship.smk"
include: "rules/targets.smk"
