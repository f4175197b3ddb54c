"""For the check scripts: `compare.py prepare FOLDER`, then `compare.py check FOLDER STUDY`."""

import sys
from pathlib import Path

import facesphere
from facesphere.datasets.demo import write_scans


def prepare(folder: str) -> None:
    """Write FOLDER/scans, and FOLDER/local as a study of them."""
    manifest = write_scans(f"{folder}/scans", people=18, takes=3)
    facesphere.run(manifest, f"{folder}/local", quiet=True, dashboard=False)


def check(folder: str, address: str) -> None:
    local, other = facesphere.Study.open(f"{folder}/local"), facesphere.Study.open(address)
    tables = (study.read_bytes("scans.csv").splitlines() for study in (local, other))
    for ours, theirs in zip(*tables, strict=True):
        assert ours == theirs, f"scans.csv differs:\n{ours}\n{theirs}"
    chunks = [p.relative_to(f"{folder}/local") for p in Path(folder).glob("local/*.zarr/*/c.*")]
    assert {chunk.parts[0] for chunk in chunks} == {"features.zarr", "scores.zarr"}
    for name in map(str, chunks):
        assert other.read_bytes(name) == local.read_bytes(name), name
    for part in ("data", "split", "methods"):
        assert other.results[part] == local.results[part], part
    assert other.exists("report.html")
    print(f"Passed: {address} equals the local study.")


if __name__ == "__main__":
    {"prepare": prepare, "check": check}[sys.argv[1]](*sys.argv[2:])
