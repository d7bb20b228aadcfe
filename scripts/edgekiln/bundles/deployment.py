"""The steps of a deploy, as shell scripts for the board.

<to>/<target>                        a link to the version in use, since a link can be replaced in one step
<to>/<target>.previous               a link to the one before
<to>/.versions/<target>/<token>/     the bundles themselves
"""

import json
import logging
import re
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path
from shlex import quote
from typing import Any

from edgekiln.bundles.opening import Bundle
from edgekiln.errors import KilnError, last_lines
from edgekiln.toolchains.remote import Remote

log = logging.getLogger(__name__)

SPEED_FILE = "speed.json"
_MEASURES = "runtime/programs/rate.py"
# A vendor's library may print lines of its own.
_KEEP_SPEED = f"""said=$({{selftest}} --json) && printf '%s\\n' "$said" | sed -n '/^."target"/p' >{SPEED_FILE}"""
_UNCHANGED = "The model that was on the board is still in place."
_HAS_LIBRARY = "edgekiln-found-the-library"
# Scripts are lists, and are sent as one line, for login shells such as csh.
_SURVEY = [
    'for link in "$to/$name" "$to/$name.previous"',
    'do [ -L "$link" ] || [ ! -e "$link" ] || { echo "$link was not made by a deploy. Move it, or use --to."; exit 1',
    "}; done",
    "library=${VAI_LIBRARY_MODELS_DIR:-/usr/share/vitis_ai_library/models}",
    f'[ -d "$library" ] && [ -w "$library" ] && echo {_HAS_LIBRARY}',
    "exit 0",
]
_VERIFY = [
    'cd "$to/$new" && chmod 755 . || exit',
    """sums=$(sha256sum -c SHA256SUMS 2>&1) || { printf '%s\\n' "$sums" | grep -v ': OK$'; exit 1; }""",
]
# Nothing is printed until the end, so that a lost link cannot cut this short.
_SWITCH = [
    "trap '' HUP PIPE",
    'fail() { rm -rf "$to/$new" "$to/$new.link"; printf "%s\\n" "$said"; exit 1; }',
    'old=$(readlink "$to/$name"); older=$(readlink "$to/$name.previous")',
    'said=$([ -d "$to/$new" ] && sync && ln -s "$new" "$to/$new.link" 2>&1) || fail',
    'said=$(install_model 2>&1 && mv -T "$to/$new.link" "$to/$name" 2>&1) || fail',
    '[ -z "$old" ] || ln -sfn "$old" "$to/$name.previous"',
    # What a lost link left behind goes too, once it is too old to be another deploy that is still running.
    'cd "$to" && for each in ".versions/$name"/*',
    'do [ "$each" -ef "$name" ] || [ "$each" -ef "$name.previous" ] || '
    '{ [ "$each" != "$older" ] && [ -z "$(find "$each" -prune -mtime +0)" ]; } || rm -rf "$each"',
    'done; printf "%s\\n" "$said"',
]


class Deployment:
    def __init__(self, remote: Remote, to: str, target: str, timeout: float) -> None:
        self.remote, self.timeout = remote, timeout
        self.shown = f"{to.rstrip('/')}/{target}"
        new = f".versions/{target}/{secrets.token_hex(6)}"
        self.place = f"{_remote_path(to)}/{quote(new)}"
        self.variables = [f"to={_remote_path(to)}", f"name={quote(target)}", f"new={quote(new)}"]

    def survey(self) -> bool:
        """Refuse a place that is taken. Return whether Vitis AI Library's model folder can be written to."""
        status, output = self.remote.shell(self._script(*_SURVEY), timeout=self.timeout, quiet=True)
        if status:
            raise KilnError(f"Nothing was copied to {self.remote.host}:\n{last_lines(output)}")
        return _HAS_LIBRARY in output

    def try_out(self, bundle: Bundle, python: str | None) -> Any:
        """Copy, verify and test the bundle beside the one in use, and return the speed that its selftest measured.

        A failure removes it again. The selftest of an older bundle measures nothing, and the result is then None.
        """
        remove = f"rm -rf {self.place}"
        selftest = f"PYTHON={_remote_path(python) if '/' in python else quote(python)} " if python else ""
        selftest += "sh ./selftest"
        measures = _MEASURES in bundle.manifest["files"]
        script = self._script(*_VERIFY, _KEEP_SPEED.format(selftest=selftest) if measures else selftest)
        try:
            log.info("Copying %s to %s", bundle.manifest["target"], self.remote.host)
            with tempfile.TemporaryDirectory(prefix="edgekiln-") as scratch:
                bundle.copy_to(Path(scratch))
                self.remote.upload(Path(scratch), self.place, timeout=self.timeout)
            status, output = self.remote.shell(script, what="The selftest", timeout=self.timeout, on_abort=remove)
            if status:
                raise KilnError(f"The bundle failed its checks on {self.remote.host}:\n{last_lines(output)}")
        except KilnError as error:
            with suppress(KilnError):
                self.remote.exchange(remove, what="The clean-up", timeout=20, quiet=True)
            raise KilnError(f"{error}\n{_UNCHANGED}") from None
        if not measures:
            return None
        kept = self.remote.shell(f"cat {self.place}/{SPEED_FILE}", timeout=self.timeout, quiet=True).output
        found = re.search(r'^\{"target".*', kept, re.MULTILINE)  # a login may print more
        return json.loads(found[0])["speed"] if found else None

    def switch(self, install: bool, models: str | None) -> None:
        command = f'sh "$to/$new/install" {_remote_path(models) if models else ""}' if install else ":"
        script = self._script(f"install_model() {{ {command}; }}", *_SWITCH)
        try:
            status, output = self.remote.exchange(script, what="The switch", timeout=self.timeout, quiet=True)
        except KilnError as error:
            raise KilnError(
                f"{error}\nThe new bundle had passed its selftest, and the board has either it or the old one, whole."
            ) from None
        if status:
            raise KilnError(f"{self.remote.host} could not switch to the bundle:\n{last_lines(output)}\n{_UNCHANGED}")
        if output.strip():
            log.info("%s", output.strip())

    def _script(self, *lines: str) -> str:
        return "; ".join([*self.variables, *lines])


def _remote_path(path: str) -> str:
    """One shell word. A path that is not absolute starts from the home folder on the board."""
    return quote(path) if path.startswith("/") else '"$HOME"/' + quote("." if path == "~" else path.removeprefix("~/"))
