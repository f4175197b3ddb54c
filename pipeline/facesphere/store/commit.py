"""Replacing many files of a study as one step.

New files are staged in a folder of their own. One small file then says that they are all there;
from that moment the study counts as the new one, and whoever next holds the lock finishes the move.
"""

from facesphere.store.files import PARTIAL, Folder
from facesphere.store.store import COMMIT


def commit(study: Folder, staged: str, remove: list[str]) -> None:
    """Move every file under `staged` to the same name in the study, and delete `remove`."""
    study.write_json(COMMIT, {"staged": staged, "remove": remove})
    roll_forward(study)


def roll_forward(study: Folder) -> None:
    """Finish a commit. Every step can be repeated."""
    if not study.exists(COMMIT):
        return
    plan = study.read_json(COMMIT)
    for name in plan["remove"]:
        study.remove(_inside(name))
    for name in study.files(_inside(plan["staged"])):
        if not name.endswith(PARTIAL):
            study.move(f"{plan['staged']}/{name}", name)
    study.remove(plan["staged"])
    study.remove(COMMIT)


def _inside(name: str) -> str:
    if not name or ".." in name.replace("\\", "/").split("/"):
        raise ValueError(f"{COMMIT} names {name!r}, which is not inside the study")
    return name
