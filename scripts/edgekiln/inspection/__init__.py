"""What `edgekiln inspect` says of each kind of thing."""
