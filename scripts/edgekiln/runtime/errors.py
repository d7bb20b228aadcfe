"""The exception for faults that a user can mend."""


class KilnError(Exception):
    """Says where the fault is, what was found and what to do. Shown without a traceback."""
