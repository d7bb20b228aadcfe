"""`python -m edgekiln` is the `edgekiln` command."""

from edgekiln.cli.main import main

main()
