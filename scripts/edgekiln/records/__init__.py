"""What steps write for each other, for the manifest and for the end of a build, as types."""
