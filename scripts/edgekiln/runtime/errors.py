"""The exception for faults that a user can mend, and wording that several messages share."""

import sys


class KilnError(Exception):
    """Says where the fault is, what was found and what to do. Shown without a traceback."""


def cannot_import(module: str, error: Exception, install: str) -> KilnError:
    return KilnError(
        f"{sys.executable} cannot import {module} ({error}). "
        f"Install it ({install}), or set PYTHON to an interpreter that has it."
    )


def last_lines(output: str) -> str:
    """The end of a program's output, indented for a message."""
    return "\n".join(f"  {line}" for line in output.strip().splitlines()[-8:]) or "  (nothing)"
