"""Starts one of a kit's programs, and turns what a user can mend into a message."""

import importlib
import logging
import os
import signal
import sys
from pathlib import Path
from typing import List

from ..errors import KilnError, cannot_import

_LIBRARIES = {"numpy": ("python3-numpy", "numpy"), "cv2": ("python3-opencv", "opencv-python-headless")}


def main(program: str, folder: str, arguments: List[str]) -> int:
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    # Leave by an exception, so that scratch folders are removed. Under nohup, SIGHUP stays ignored.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda received, frame: sys.exit(128 + received))
    try:
        if program != "compile":
            _require_libraries()
        importlib.import_module(f".{program}", __package__).main(Path(folder), arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except (KilnError, OSError) as error:
        sys.stdout.flush()
        print(f"{program}: {error}", file=sys.stderr)
        return 1
    return 0


def _require_libraries() -> None:
    for module, (debian, pypi) in _LIBRARIES.items():
        try:
            importlib.import_module(module)
        except ImportError as error:
            raise cannot_import(module, error, f"apt install {debian}, or pip install {pypi}") from None
