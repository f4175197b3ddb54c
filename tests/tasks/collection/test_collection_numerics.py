"""Wrong labels and groups, on made-up sigmas whose people are known."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from facesphere_tasks.collection import grouping
from facesphere_tasks.collection.fits import Fitting, best_fits, fits
from facesphere_tasks.collection.labels import findings


def sigmas_of(people, seed=0, genuine=8.0):
    noise = np.triu(np.random.default_rng(seed).normal(size=(len(people),) * 2), 1)
    sigmas = noise + noise.T + genuine * (people[:, None] == people)
    np.fill_diagonal(sigmas, 0)
    return sigmas


def audited(truth, labels, seed=0):
    labels = np.unique(labels, return_inverse=True)[1]
    fit = fits(sigmas_of(truth, seed), labels)
    return fit, findings(fit, labels)


def grouped(sigmas, rate=0.01):
    neighbours = grouping.nearest(sigmas.copy(), np.arange(len(sigmas)))
    least, groups = grouping.threshold(neighbours, rate), np.empty(len(sigmas), int)
    for scans in grouping.neighbourhoods(neighbours, least):
        groups[scans] = scans[grouping.link(sigmas[np.ix_(scans, scans)], least)[0]]
    return groups


@pytest.mark.parametrize("takes", [2, 3, 6])
@pytest.mark.parametrize("seed", range(3))
def test_each_wrong_label_is_named_once_with_its_owner(takes, seed):
    truth = np.repeat(np.arange(40), takes)
    assert audited(truth, truth, seed)[1] == ([], [], [])
    labels, wrong = truth.copy(), np.arange(0, 8) * takes
    labels[wrong] += 20
    fit, found = audited(truth, labels, seed)
    assert sorted(found.suspects) == wrong.tolist() and not found.aliases
    assert (fit.rival[wrong] == truth[wrong]).all()
    assert (truth[fit.nearest[wrong]] == truth[wrong]).all()


@pytest.mark.parametrize("seed", range(3))
def test_fits_are_means_over_people_however_the_scores_are_cut(seed):
    people = np.repeat(np.arange(12), np.random.default_rng(seed).integers(1, 6, 12))
    sigmas, members = sigmas_of(people, seed, 1.0), people[:, None] == np.arange(12)
    cut, parts = int(np.searchsorted(people, 5)), []
    for others in (range(cut), range(cut, len(people))):
        fitting = Fitting(range(len(people)), people)
        for first in others[::4]:
            fitting.meet(sigmas[first : min(first + 4, others.stop)], first)
        parts.append(fitting.fits)
    fit, sums = best_fits(parts), sigmas @ members
    with np.errstate(invalid="ignore"):
        own = sums[members] / (members.sum(0)[people] - 1)
    rivals = np.where(members, -np.inf, sums / members.sum(0))
    np.testing.assert_allclose(fit.own, own, atol=1e-5)
    np.testing.assert_allclose(fit.rival_fit, rivals.max(1), atol=1e-5)
    assert (fit.rival == rivals.argmax(1)).all()
    assert (fit.nearest == np.where(people == fit.rival[:, None], sigmas, -np.inf).argmax(1)).all()


def test_two_names_and_a_stranger_are_no_suspects():
    truth = np.repeat(np.arange(20), 6)
    labels = truth.copy()
    labels[:3], truth[-1] = 20, 99
    fit, found = audited(truth, labels)
    assert found.suspects == [] and found.strangers == [119]
    assert [{labels[row], fit.rival[row]} for row in found.aliases] == [{0, 20}]


def test_groups_survive_small_neighbourhoods_and_people_with_many_scans(monkeypatch):
    monkeypatch.setattr(grouping, "NEIGHBOURHOOD", 100)
    truth = np.random.default_rng(0).permutation(np.repeat(np.arange(61), [50] + [1, 3, 6] * 20))
    assert adjusted_rand_score(truth, grouped(sigmas_of(truth))) > 0.99


def test_strangers_stay_apart_however_many_they_are():
    assert len(set(grouped(sigmas_of(np.arange(800))))) == 800


def test_one_scan_is_one_doubtful_person():
    assert grouped(np.zeros((1, 1))).tolist() == [0] and grouping.link(np.zeros((1, 1)), 3)[1].all()


def test_look_alikes_stay_apart_and_a_scan_between_them_is_in_doubt():
    sigmas = np.kron([[12, 4], [4, 12.0]], np.ones((4, 4)))
    sigmas[0, 1:4] = sigmas[1:4, 0] = 5
    leaders, doubtful = grouping.link(sigmas, 3.0)
    assert leaders.tolist() == [0] * 4 + [4] * 4 and np.flatnonzero(doubtful).tolist() == [0]
    far_above = np.kron([[16, 6], [6, 16.0]], np.ones((4, 4)))
    assert grouping.link(far_above, 3.0)[0].tolist() == [0] * 4 + [4] * 4
