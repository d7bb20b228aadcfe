"""The typed config.yaml, the table of devices, and the settings of this machine."""
