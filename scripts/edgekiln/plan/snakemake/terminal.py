"""Keeps the terminal to what a user needs during a build."""

import logging
import sys

from snakemake.logging import logger

# Steps say what they do and why they fail. Snakemake's account of the same stays in its log file.
_REPEATED_EVENTS = (
    "job_info",
    "job_error",
    "job_started",
    "job_finished",
    "run_info",
    "resources_info",
    "progress",
    "workflow_started",
)
_REPEATED_TEXT = (
    "RuleException",
    "Activating conda",
    "Select jobs",
    "Execute ",
    "Finished job",
    "Using shell",
    "Removing output",
    "Complete log",
    "Elapsed time",
    "Exiting because",
    "Job failed, going on",
    "Shutting down",
    "Assuming unrestricted",
    "Building DAG",
)


def quieten_terminal() -> None:
    def is_news(record: logging.LogRecord) -> bool:
        if getattr(record, "event", None) == "job_error" and (reason := getattr(record, "rule_msg", None)):
            # Only the executor knows that a cluster refused a job, or ended it for its time or memory.
            print(f"{record.msg}: {reason.splitlines()[0]}", file=sys.stderr)
        return getattr(record, "event", None) not in _REPEATED_EVENTS and not str(record.msg).startswith(_REPEATED_TEXT)

    for handler in logger.handlers:
        if isinstance(handler, logging.StreamHandler) and not isinstance(handler, logging.FileHandler):
            handler.addFilter(is_news)
