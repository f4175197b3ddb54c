import numpy as np
import pytest


@pytest.fixture
def features():
    """Descriptors that tell people apart, imperfectly."""

    def make(subjects, seed=0):
        rng = np.random.default_rng(seed)
        people = np.unique(subjects, return_inverse=True)[1]

        def noisy(width, useful):
            identity = rng.normal(size=(people.max() + 1, width)) * (np.arange(width) % useful == 0)
            return (identity[people] + rng.normal(size=(len(people), width))).astype("f4")

        return {"shf": noisy(64, 2), "lbp": np.exp(noisy(30, 1) / 4)}

    return make
