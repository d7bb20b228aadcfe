# Runs each step as a Slurm job:  snakemake TARGET --workflow-profile profiles/slurm
# It needs the `slurm` extra of edgekiln. The project, EDGEKILN_HOME and EDGEKILN_CACHE must be on shared storage.
executor: slurm
jobs: 32 # in the queue at once
max-threads: 8 # lower it if your nodes have fewer CPUs
latency-wait: 60 # seconds for a node's files to show on this machine
slurm-init-seconds-before-status-checks: 10 # most steps take seconds

# The rules ask for their own threads, memory and time. What belongs to your site goes here:
# default-resources:
#   slurm_account: vision
#   slurm_partition: short
# set-resources:
#   compile_kit: {slurm_partition: gpu}

# As in profiles/default, which this file replaces.
software-deployment-method: [conda]
keep-going: true
rerun-incomplete: true
scheduler: greedy
