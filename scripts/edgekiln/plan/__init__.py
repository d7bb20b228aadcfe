"""Config to jobs and early checks. The Snakefile imports nothing else, so this package loads no numerical library."""
