"""The SHA-256 of a value. That of a file is `file_digest`, in runtime/bundle/checksums.py."""

import hashlib
import json


def sha256_json(value: object) -> str:
    """The digest of canonical JSON, so that equal values agree whatever the order of their keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode()).hexdigest()
