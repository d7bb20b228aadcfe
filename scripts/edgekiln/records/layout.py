"""The folders that a build makes in a project."""

WORK = ".edgekiln"  # steps' own folders and their logs; safe to delete
ARTIFACTS = "artifacts"
REPORT = "report.html"  # in a target's folder, and in its kit and bundle
