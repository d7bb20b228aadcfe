"""Running a command on a folder: here, in a container or over ssh. Nothing here knows a vendor."""
