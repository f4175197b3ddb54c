"""Distances, the ROC and feature selection against their peers, each on one core.

    python tests/benchmarks/bench_evaluation.py

Needs fast-select and opencv-python-headless. Both sides get the same input, are timed in turn once
compiled, and must give the same answer.
"""

import warnings

import cv2
import fast_select
import numba
import numpy as np
from racing import header, race
from sklearn.metrics import pairwise_distances, roc_curve
from threadpoolctl import threadpool_limits

from facesphere_tasks.matching.distances import chi_square, euclidean
from facesphere_tasks.metrics.verification import far_ladder, roc
from facesphere_tasks.selection import blocks, mrmr
from facesphere_tasks.selection.estimators import MRMR, ReliefF

SCANS = 4007
rng = np.random.default_rng(0)


def histograms():
    """OpenCV compares one pair a call, so some rows are timed and the rest scaled up."""
    rows, bins = 12, rng.poisson(1.5, (SCANS, 5888)).astype(np.float32)

    def peer():
        return [[cv2.compareHist(a, b, cv2.HISTCMP_CHISQR_ALT) for b in bins] for a in bins[:rows]]

    ours, theirs = race(
        "χ², 4007² × 5888", "OpenCV", lambda: chi_square(bins, bins), peer, "30x", rows / SCANS, 2
    )
    np.testing.assert_allclose(ours[:rows], np.divide(theirs, 2), rtol=1e-4)
    race(
        "  the same",
        "OpenCV, each pair once",
        lambda: chi_square(bins, bins),
        peer,
        "",
        2 * rows / (SCANS - 1),
        1,
    )


def harmonics():
    rows = rng.normal(size=(SCANS, 676)).astype(np.float32)
    answers = race(
        "Euclidean, 4007² × 676",
        "scikit-learn",
        lambda: euclidean(rows, rows),
        lambda: pairwise_distances(rows),
        "2x",
    )
    np.testing.assert_allclose(*answers, rtol=1e-4)


def curves():
    genuine = rng.random(8_000_000) < 0.003
    scores = (rng.normal(size=len(genuine)) + 3 * genuine).astype(np.float32)

    def ours():
        curve = roc(scores[genuine], scores[~genuine])
        curve.verification_rate(far_ladder(curve.impostors, 12))
        return curve.equal_error_rate()

    def peer():
        far, vr, _ = roc_curve(genuine, scores)
        return np.maximum(far, 1 - vr).min()

    answers = race("ROC and EER, 8 million scores", "roc_curve", ours, peer, "20x", rounds=2)
    np.testing.assert_allclose(*answers, atol=1e-4)


def selection():
    people = rng.integers(170, size=1973)
    identity = rng.normal(size=(170, 676)) * rng.random(676)
    features = (identity[people] + rng.normal(size=(1973, 676))).astype(np.float32)
    options = {"backend": "cpu", "n_jobs": 1}
    for k in (10, 3):
        fitted = race(
            f"Relief-F, 1973 × 676, k = {k}",
            "fast-select",
            lambda k=k: ReliefF(188, n_neighbors=k).fit(features, people),
            lambda k=k: fast_select.ReliefF(188, n_neighbors=k, **options).fit(features, people),
            "2x",
        )
        np.testing.assert_allclose(*(f.feature_importances_ for f in fitted), 1e-3, 1e-5)
    states = mrmr.discretise(features, blocks.moments(features), 0.5) + 1
    orders = race(
        "mRMR, 300 of 676",
        "fast-select",
        lambda: MRMR(300).fit(features, people).order_,
        lambda: fast_select.mRMR(300, backend="cpu").fit(states, people).top_features_,
        "10x",
    )
    # fast-select takes merits within 1 in 100,000 for a tie, which may swap two neighbours.
    assert np.mean(np.equal(*orders)) > 0.95


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "n_neighbors")
    numba.set_num_threads(1)
    header()
    with threadpool_limits(1):
        for benchmark in (histograms, harmonics, curves, selection):
            benchmark()
