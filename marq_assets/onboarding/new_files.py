"""Writing into a user's project, where nothing is ever overwritten."""

from pathlib import Path

from marq_assets.project.errors import ProjectError


def write_new(path: Path, text: str) -> bool:
    """False if the file is there already."""
    try:
        if path.exists():
            return False
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8", newline="\n") as file:
            file.write(text)
    except OSError as error:
        raise ProjectError(f"{path} cannot be written: {error.strerror}. Choose a folder you may write to.") from None
    return True
