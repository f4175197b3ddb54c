"""Commands, edits, kills and damage in a seeded order, against a plain model of the study."""

import os
import random
from pathlib import Path

import numpy as np
import pytest
from support import files_of

import facesphere
from facesphere import FacesphereError

PEOPLE = ["ann", "bob", "cyd", "dee"]
SETTINGS = {"store.chunk_rows": 3, "evaluation.methods": ["shf"], "evaluation.resamples": 0}


@pytest.fixture(scope="module")
def captures(simulated_set, client, tmp_path_factory):
    """Some scan files, each with the rows that it must give."""
    out = tmp_path_factory.mktemp("captures") / "study"
    study = facesphere.extract(simulated_set, out, client=client, quiet=True)
    arrays = {name: study.array(name)[:] for name in ("depth", "shf")}
    return [
        (Path(scan.location).read_bytes(), {name: rows[row] for name, rows in arrays.items()})
        for row, scan in enumerate(study.scans)
    ]


class Machine:
    """The model is three plain things: `files` and `stored`, from path to capture; `forgotten`."""

    def __init__(self, folder, captures, client, stop_at, seed):
        self.scans, self.study = folder / "scans", folder / "study"
        self.captures, self.stop_at, self.random = captures, stop_at, random.Random(seed)
        self.on = {"client": client, "quiet": True, "settings": SETTINGS}
        self.files, self.stored, self.forgotten, self.retained = {}, {}, set(), set()
        self.damaged = False
        for person in PEOPLE:
            self.write(f"{person}/0.ply")
            self.write(f"{person}/1.ply")
        self.extract()

    def write(self, path):
        unused = set(range(len(self.captures))) - {*self.files.values(), *self.stored.values()}
        if unused:
            self.files[path] = self.random.choice(sorted(unused))
            (self.scans / path).parent.mkdir(parents=True, exist_ok=True)
            (self.scans / path).write_bytes(self.captures[self.files[path]][0])

    def edit(self):
        if not self.damaged:  # a range image is repaired from its file
            self.write(f"{self.random.choice(PEOPLE)}/{self.random.randrange(3)}.ply")

    def remove(self):
        some = self.random.sample(
            sorted(self.files), self.random.choice([1, 1, len(self.files) - 1])
        )
        for path in some if len(self.files) > 1 and not self.damaged else ():
            (self.scans / path).unlink()
            del self.files[path]

    def after_extract(self):
        listed = {p: c for p, c in self.files.items() if p.split("/")[0] not in self.forgotten}
        retained = self.retained - listed.keys()
        gone = self.stored.keys() - listed.keys() - retained
        if 2 * len(gone) > len(self.stored) - len(retained):
            retained |= gone
        return {path: self.stored[path] for path in retained} | listed, self.forgotten, retained

    def after_forget(self, person):
        others = {p: c for p, c in self.stored.items() if not p.startswith(person)}
        return others, self.forgotten | {person}, self.retained & others.keys()

    def run_extract(self):
        rows = "".join(f"{path},{path.split('/')[0]}\n" for path in sorted(self.files))
        (self.scans / "list.csv").write_text(f"path,subject\n{rows}")
        facesphere.extract(self.scans / "list.csv", self.study, **self.on)

    def extract(self):
        self.run_extract()
        self.stored, self.forgotten, self.retained = self.after_extract()
        self.damaged, once = False, files_of(self.study)
        self.run_extract()
        assert files_of(self.study) == once

    def someone(self):
        present = sorted({path.split("/")[0] for path in self.stored})
        return self.random.choice(present) if len(present) > 1 and len(self.forgotten) < 2 else None

    def forget(self, person=None):
        if person := person or self.someone():
            facesphere.forget(self.study, person, quiet=True)
            self.stored, self.forgotten, self.retained = self.after_forget(person)
            assert not any(
                f"{person}/".encode() in d for d, _ in files_of(self.study, True).values()
            )

    def evaluate(self):
        if self.stored:
            results = facesphere.evaluate(self.study, **self.on)
            self.damaged = False
            study = results.study
            rows = [self.stored[path] for path in study.scores["path"].compute(scheduler="sync")]
            shf = np.array([self.captures[row][1]["shf"] for row in rows])
            distances = np.linalg.norm(shf[:, None] - shf, axis=2)
            scores = study.scores["shf"].compute(scheduler="sync")
            np.testing.assert_allclose(-scores, distances, atol=1e-3 * distances.max() + 1e-6)
            assert results["data"]["scans"] == len(self.stored)

    def kill(self):
        """A command dies at some change of a file. It has then happened wholly, or not at all."""
        if self.damaged:
            return
        person = self.random.choice([None, self.someone()])
        after = self.after_forget(person) if person else self.after_extract()
        header = (self.study / "study.json").read_bytes()
        with self.stop_at(self.random.randrange(90)):
            facesphere.forget(self.study, person, quiet=True) if person else self.run_extract()
        if (self.study / "study.json").read_bytes() != header:
            self.stored, self.forgotten, self.retained = after

    def damage(self):
        """Range images only while their files could restore them; never both copies of a file."""
        names = sorted(name for name in files_of(self.study) if not name.startswith("exports"))
        if self.stored.items() - self.files.items():
            names = [name for name in names if name.split("/")[1:2] not in (["depth"], ["seen"])]
        if not self.damaged and not (self.study / "work/commit.json").exists():
            chunks = [name for name in names if name.startswith("features.zarr") and "/c." in name]
            file = self.study / self.random.choice(self.random.choice([names, chunks or names]))
            file.unlink() if self.random.random() < 0.5 else file.write_bytes(file.read_bytes()[:9])
            self.damaged = True

    def check(self):
        study = facesphere.Study.open(self.study)
        paths = study.scans.path.tolist()
        assert sorted(paths) == sorted(self.stored) and study.scans.ok.all()
        assert study.scans.subject.tolist() == [path.split("/")[0] for path in paths]
        if not self.damaged:
            assert study.read_bytes("scans.csv").count(b"\n") == 1 + len(paths)
        for name in ("depth", "shf") if paths else ():
            try:
                rows = study.array(name)[:]
            except FacesphereError as error:
                assert self.damaged and "missing or damaged" in str(error)
                continue
            np.testing.assert_array_equal(
                rows, [self.captures[self.stored[p]][1][name] for p in paths]
            )


@pytest.mark.parametrize("seed", range(int(os.environ.get("STATE_MACHINE_SEEDS", 4))))
def test_a_study_follows_a_plain_model(tmp_path, captures, client, stop_at, seed, request):
    if seed % 2:
        request.getfixturevalue("large")
    machine = Machine(tmp_path, captures, client, stop_at, seed)
    weights = {
        "extract": 4,
        "edit": 4,
        "remove": 3,
        "forget": 1,
        "evaluate": 1,
        "kill": 4,
        "damage": 3,
    }
    with client.as_current():
        for step in machine.random.choices(list(weights), list(weights.values()), k=30):
            print(step)
            getattr(machine, step)()
            machine.check()
