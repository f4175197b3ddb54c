"""The names in a study's folder."""

from collections.abc import Iterable

FORMAT = 2
LARGE = 5000
"""A study of more scans is neither read nor rewritten whole. All of FRGC has 4,950."""

HEADER = "study.json"
"""Lists every other file with its checksum. Replacing it is what publishes a change."""
INDEX = "index"
ORDER = "order.json"
"""The rows in capture order, if they are stored in another."""
SETTINGS = "settings.json"
SOURCES = "sources.json"
CORRECTIONS = "corrections.json"
FEATURES = "features.zarr"
TABLE = "scans.csv"
SPARE = "spare"
"""Second copies of the small files that nothing else could restore."""
EXTRACTED = (INDEX, ORDER, SETTINGS, SOURCES, CORRECTIONS, FEATURES, TABLE, SPARE)
"""All else that the header lists is made from every scan, and goes when anyone is erased."""

MODELS = "model"
TEMPLATES = "templates"
SCORES = "scores.zarr"
RESULTS = "results.json"
REVIEW = "review.json"
REPORT_PAGE = "report.html"
REVIEW_PAGE = "review.html"
EXPORTS = "exports"
EXPERIMENTS = "experiments"
NAMED_SCORES = "named-scores"
EVALUATED = (MODELS, TEMPLATES, SCORES, RESULTS, REVIEW, REPORT_PAGE, REVIEW_PAGE)
SHAREABLE = (RESULTS, REPORT_PAGE, EXPORTS)
"""These name nobody. Every other file is for its owner alone, and so is a copy of it."""
VIEWED = (TABLE, RESULTS, REVIEW, REPORT_PAGE, REVIEW_PAGE, EXPORTS, EXPERIMENTS, NAMED_SCORES)
"""What people open in other programs."""

WORK = "work"
"""What a command has computed and not yet published."""
STAGED = f"{WORK}/staged"
BATCHES = f"{WORK}/batches"
COMMIT = f"{WORK}/commit.json"
"""Present while staged files are being moved into place."""

LOCK = ".lock"
CHECKED = ".checked"
"""Each file's size and times when it was last known to be whole. It can be deleted."""
DEMO_SCANS = "demo-scans"
DEMO_MANIFEST = f"{DEMO_SCANS}/manifest.csv"


def is_under(name: str, *folders: str) -> bool:
    """Whether a name is one of these, or lies below one."""
    return bool(those_under([name], *folders))


def those_under(names: Iterable[str], *folders: str) -> list[str]:
    starts = tuple(f"{folder}/" for folder in folders)
    return [name for name in names if name.startswith(starts) or name in folders]


def spare_of(name: str) -> str:
    return f"{SPARE}/{name.replace('/', '-')}"


def has_spare(name: str) -> bool:
    is_metadata = is_under(name, FEATURES) and name.endswith("/zarr.json")
    return is_metadata or is_under(name, INDEX, ORDER, SETTINGS, SOURCES, CORRECTIONS)
