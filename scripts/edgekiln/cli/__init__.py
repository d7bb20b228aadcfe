"""The companion command: what is not a build."""
