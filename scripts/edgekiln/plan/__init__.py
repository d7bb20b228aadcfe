"""Config to jobs and early checks. The Snakefile imports nothing else, so this room loads no numerical library."""
