"""What `fused` gains over `surface`: with few people, with wrong labels, and from each view.

    python tests/benchmarks/bench_matchers.py STUDY [STUDY ...]

The studies have a `split` column. Figures are the verification rate at 0.1% FAR over accepted
scans, in percent.
"""

import sys
from unittest.mock import patch

import numpy as np

import facesphere
from facesphere.methods.inputs import Inputs
from facesphere.methods.matchers import FUSED, SURFACE
from facesphere_tasks.matching.views import VIEWS
from facesphere_tasks.metrics.verification import roc


class Side:
    def __init__(self, study, split):
        rows = np.flatnonzero(study.scans.ok & (study.scans.labels["split"] == split))
        rows = rows[np.argsort(study.scans.subject[rows], kind="stable")]
        self.people = np.unique(study.scans.subject[rows], return_inverse=True)[1]
        self.inputs, self.rows = Inputs(study), rows
        self.features = {name: study.array(name)[:][rows] for name in FUSED.inputs}

    def train(self, people=np.inf, scans=np.inf, wrong=0.0):
        take = np.arange(len(self.people)) - np.searchsorted(self.people, self.people)
        rows, rng = (
            np.flatnonzero((self.people < people) & (take < scans)),
            np.random.default_rng(0),
        )
        labels = self.people[rows]
        changed = rng.choice(len(rows), round(wrong * len(rows)), replace=False)
        labels[changed] = rng.choice(labels, len(changed))
        order = np.argsort(labels, kind="stable")
        training = self.inputs.training_set(self.rows[rows[order]], FUSED.inputs, labels[order])
        return FUSED.train(training, facesphere.Settings()).compute()

    def rate(self, model=None):
        method = FUSED if model else SURFACE
        templates, same = method.embed(self.features, model), self.people[:, None] == self.people
        scores = method.compare(templates, templates)
        curve = roc(scores[np.triu(same, 1)], scores[np.triu(~same, 1)])
        return f"{100 * curve.verification_rate(0.001):.1f}"


def row(title, cells):
    print(f"| {title} | {' | '.join(cells)} |", flush=True)


def main(addresses):
    studies = [facesphere.Study.open(address) for address in addresses]
    sides = [(Side(study, "train"), Side(study, "test")) for study in studies]
    row("", addresses)
    row("surface", [test.rate() for _, test in sides])
    for title, training in {
        "fused": {},
        "with 3% of the labels wrong": {"wrong": 0.03},
        "trained on 10 people, two scans each": {"people": 10, "scans": 2},
        "trained on 10 people": {"people": 10},
        "trained on 30 people": {"people": 30},
    }.items():
        row(title, [test.rate(train.train(**training)) for train, test in sides])
    for view in [*VIEWS]:
        with patch.dict(VIEWS, {n: v for n, v in VIEWS.items() if n != view}, clear=True):
            row(f"without {view}", [test.rate(train.train()) for train, test in sides])


if __name__ == "__main__":
    main(sys.argv[1:])
