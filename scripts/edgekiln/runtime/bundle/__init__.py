"""A kit's own records: its manifest, its checksums and its known answer."""
