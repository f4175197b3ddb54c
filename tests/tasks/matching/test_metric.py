import numpy as np
from scipy.linalg import subspace_angles
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from facesphere_tasks.matching import views
from facesphere_tasks.matching.metric import add_up, learn_metric, scatter


def test_the_metric_of_added_groups_spans_scikit_learns_discriminants():
    rng, people = np.random.default_rng(0), np.repeat(np.arange(4), 300)
    samples = rng.normal(size=(4, 9))[people] + rng.normal(size=(1200, 9))
    samples = samples @ rng.normal(size=(9, 9))
    groups = [scatter([samples[rows]], [people[rows]]) for rows in (slice(300), slice(300, None))]
    mean, basis = learn_metric(add_up(groups), ridge=1e-9)
    expected = LinearDiscriminantAnalysis().fit(samples, people).scalings_
    assert subspace_angles(basis[:, -3:], expected).max() < 1e-3
    np.testing.assert_allclose(mean, samples.mean(0))


def test_merged_sketches_keep_the_main_axes():
    rng = np.random.default_rng(0)
    rows = rng.normal(0, 0.95 ** np.arange(300), (900, 300))
    sketch = views.merged([views.merged([part]) for part in np.split(rows, 3)])
    _, lengths, axes = np.linalg.svd(rows, full_matrices=False)
    np.testing.assert_allclose(np.linalg.norm(sketch, axis=1)[::-1][:60], lengths[:60], rtol=1e-3)
    assert subspace_angles(sketch[-20:].T, axes[:20].T).max() < 1e-2
