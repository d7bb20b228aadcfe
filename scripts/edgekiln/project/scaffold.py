"""The files of a new project."""

import json
from pathlib import Path

from edgekiln.config.reference import json_schema
from edgekiln.errors import KilnError
from edgekiln.plan.project import CONFIG_FILE, workflow_root
from edgekiln.store.atomic import staged_file

_TEMPLATES = Path(__file__).parent / "templates"


def project_files(nightly: bool = False) -> dict[str, str]:
    profiles = sorted(workflow_root().glob("profiles/*/config.yaml"))
    return {
        "Snakefile": (_TEMPLATES / "Snakefile").read_text(),
        CONFIG_FILE: (_TEMPLATES / CONFIG_FILE).read_text(),
        "config.schema.json": json.dumps(json_schema(), indent=2) + "\n",
        **{str(file.relative_to(workflow_root())): file.read_text() for file in profiles},
        ".gitignore": (_TEMPLATES / "gitignore").read_text(),
        **({".github/workflows/nightly.yml": (_TEMPLATES / "nightly.yml").read_text()} if nightly else {}),
    }


def create_file(file: Path, text: str) -> bool:
    """Return whether the file was made. Anything of that name stays, a dangling link too."""
    try:
        if file.is_symlink() or file.exists():
            return False
        file.parent.mkdir(parents=True, exist_ok=True)
        with staged_file(file) as staged:
            staged.write_text(text)
    except OSError as error:
        cause = "a file has the name of its folder" if isinstance(error, FileExistsError) else error.strerror
        raise KilnError(f"{file} cannot be made: {cause}. Choose another folder.") from None
    return True
