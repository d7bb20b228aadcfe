# Snakemake reads this file by itself. A project's own profiles/default replaces it, so keep these lines there too.
software-deployment-method: [conda]
cores: all
keep-going: true # one target's failure does not stop the others
rerun-incomplete: true # a killed build needs no clean-up
scheduler: greedy # the default starts a solver for each round of jobs
