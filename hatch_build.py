"""Puts the workflow inside the wheel, as edgekiln/workflow/, laid out as it is in a checkout.

The workflow has its own copy of the package. Rules put that copy on PYTHONPATH, where site-packages would let the
host's libraries into their pinned environments. An editable install needs none of this, since it has the checkout.
"""

import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

WORKFLOW = (
    "Snakefile",
    "rules/*.smk",
    "envs/*.yaml",
    "envs/*.post-deploy.sh",
    "profiles/*/config.yaml",
    "demo/config.yaml",
    "demo/shapes.*",
)


class WorkflowHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.scratch = tempfile.TemporaryDirectory()
        if version == "editable":
            return
        is_wheel = self.target_name == "wheel"
        files = dict(self._workflow_files()) if is_wheel else {}
        if commit := self._commit():
            file = Path(self.scratch.name, "COMMIT")
            file.write_text(f"{commit}\n")
            files[str(file)] = file.name
        folder = "edgekiln/workflow/" if is_wheel else ""
        build_data["force_include"] |= {source: folder + name for source, name in files.items()}

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()

    def _workflow_files(self) -> Iterator[tuple[str, str]]:
        root = Path(self.root)
        for file in (file for pattern in WORKFLOW for file in sorted(root.glob(pattern))):
            yield str(file), file.relative_to(root).as_posix()
        for each in self.build_config.builder.recurse_selected_project_files():
            # Copied, since Hatch puts a file in one place only.
            copy = Path(self.scratch.name, each.relative_path)
            copy.parent.mkdir(parents=True, exist_ok=True)
            yield str(shutil.copy(each.path, copy)), each.relative_path

    def _commit(self) -> str | None:
        """A source archive has no .git, so it carries the file too."""
        root = Path(self.root)
        if (root / "COMMIT").exists():
            return (root / "COMMIT").read_text().strip()
        if not (root / ".git").exists():
            return None
        result = subprocess.run(["git", "-C", root, "rev-parse", "HEAD"], capture_output=True, text=True, check=False)
        return None if result.returncode else result.stdout.strip()
