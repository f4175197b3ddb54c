"""A method's figures, as plain data, from the tally of all its tiles."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from facesphere_tasks.metrics.bootstrap import FIGURES, intervals, resampled
from facesphere_tasks.metrics.identification import Searches
from facesphere_tasks.metrics.impostors import Impostors, false_accepts_by_scan, impostors_of
from facesphere_tasks.metrics.labels import by_label
from facesphere_tasks.metrics.protocols import Gallery
from facesphere_tasks.metrics.tally import ALL, Pairs, Plan, Tally
from facesphere_tasks.metrics.verification import (
    ENOUGH_ERRORS,
    HEADLINE_FAR,
    Roc,
    allowed_errors,
    far_ladder,
)

FIRST = "first_vs_rest"
ROLES = "gallery_vs_probe"
"""Where a plan has this gallery, the headline ranks are its own, and not those of `FIRST`."""
Figures = dict[str, Any]


def summarise(
    tally: Tally, plan: Plan, labels: Mapping[str, np.ndarray], resamples: int, seed: int
) -> Figures:
    """Every figure of one method. Those that the pairs cannot give are None or empty."""
    protocols = {name: _protocol_figures(name, tally, plan) for name in plan.protocols}
    gallery = _headline(plan)
    searched = ("rank1", "cmc", "open_set", "gallery", "probes")
    figures = protocols[ALL] | {key: protocols[gallery][key] for key in searched}
    figures["accepted_only"] = protocols[gallery]["accepted_only"] | protocols[ALL]["accepted_only"]
    figures |= {"fmr": None, "fnmr": None}
    figures |= {"threshold": None, "thresholds": [], "intervals": {}, "distributions": None}
    figures |= {"by": {}, "protocols": protocols}
    if not tally.impostors[ALL]:
        return figures
    impostors = impostors_of(tally)
    threshold = impostors.threshold(HEADLINE_FAR)
    figures["threshold"], figures["thresholds"] = threshold, impostors.ladder()
    figures["distributions"] = _distributions(plan.genuine.scores, impostors)
    false_accepts = false_accepts_by_scan(tally, impostors, threshold)
    figures["fmr"] = float(false_accepts.sum() / 2 / impostors.total)
    if len(scored := plan.genuine.scores[~np.isnan(plan.genuine.scores)]):
        figures["fnmr"] = float(np.mean(scored <= threshold))
    if len(plan.genuine.i):
        searches = _searches(gallery, tally, plan)
        figures["intervals"] = intervals(
            resampled(plan.people, plan.genuine, impostors, searches, resamples, seed)
        )
        figures |= by_label(labels, plan, tally, searches, threshold, false_accepts)
    return figures


def headline(
    tally: Tally, plan: Plan, resamples: int, seed: int, chosen: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The `FIGURES`, NaN where there is none; and the same for each resample of a population.

    `chosen` is a mask over that population's people, true for those of the plan.
    """
    gallery = _headline(plan)
    own = _protocol_figures(gallery, tally, plan) | _protocol_figures(ALL, tally, plan)
    figures = np.array([own[name] for name in FIGURES], float)
    if not resamples or own["eer"] is None:
        return figures, np.full((resamples, len(FIGURES)), np.nan)
    counted = plan.genuine, impostors_of(tally), _searches(gallery, tally, plan)
    return figures, resampled(plan.people, *counted, resamples, seed, chosen)


def _headline(plan: Plan) -> str:
    return ROLES if ROLES in plan.protocols else FIRST


def worst_errors(tally: Tally, plan: Plan, count: int) -> dict[str, Pairs]:
    """The highest impostor pairs, and the lowest genuine pairs that have a score.

    Each scan is in one pair of a kind at most, so that one bad scan hides no other.
    """
    if not tally.impostors[ALL]:
        return {}
    scored = plan.genuine.pick(~np.isnan(plan.genuine.scores))
    return {
        "impostor": _disjoint(impostors_of(tally).pairs, count),
        "genuine": _disjoint(scored.pick(np.argsort(scored.scores, kind="stable")), count),
    }


def _disjoint(pairs: Pairs, count: int) -> Pairs:
    """The first pairs that share no scan."""
    chosen, used = [], set[int]()
    for place, scans in enumerate(zip(pairs.i, pairs.j, strict=True)):
        if used.isdisjoint(scans):
            used.update(scans)
            chosen.append(place)
            if len(chosen) == count:
                break
    return pairs.pick(np.array(chosen, int))


def _protocol_figures(name: str, tally: Tally, plan: Plan) -> Figures:
    curve = Roc(plan.ladders[name].genuine, tally.false_accepts[name], tally.impostors[name])
    figures: Figures = {
        "vr_at_far_0.001": None,
        "eer": None,
        "genuine_pairs": len(curve.genuine),
        "impostor_pairs": curve.impostors,
        "far_supported": bool(allowed_errors(HEADLINE_FAR, curve.impostors) >= ENOUGH_ERRORS),
        "roc": None,
    }
    accepted = figures["accepted_only"] = dict.fromkeys(FIGURES[:2])
    if len(curve.genuine) and curve.impostors:
        rates = far_ladder(curve.impostors, 12)[::-1]
        figures["vr_at_far_0.001"] = float(curve.verification_rate(HEADLINE_FAR))
        figures["eer"] = curve.equal_error_rate()
        figures["roc"] = {"far": rates.tolist(), "vr": curve.verification_rate(rates).tolist()}
        if (scored := curve.genuine > -np.inf).any():
            curve = Roc(curve.genuine[scored], curve.false_accepts[scored], curve.impostors)
            accepted["vr_at_far_0.001"] = float(curve.verification_rate(HEADLINE_FAR))
            accepted["eer"] = curve.equal_error_rate()
    if name in plan.mated:
        accepted["rank1"] = None
        searches = _searches(name, tally, plan)
        figures |= {"gallery": searches.gallery, "probes": len(searches.probes)}
        figures |= {"rank1": None, "cmc": None, "open_set": None}
        if len(searches.probes) and searches.gallery > 1:
            figures["rank1"] = float(searches.hits().mean())
            if (scored := searches.mated > -np.inf).any():
                accepted["rank1"] = float(searches.hits()[scored].mean())
            figures["cmc"], figures["open_set"] = searches.cmc(), searches.open_set()
    return figures


def _searches(name: str, tally: Tally, plan: Plan) -> Searches:
    gallery = plan.protocols[name]
    assert isinstance(gallery, Gallery)
    probes = np.flatnonzero(gallery.probes)
    straddling = np.unique(tally.straddling[name]) >> 32
    ahead = tally.ahead[name] + np.bincount(straddling, minlength=len(plan.people))
    mated, rival = plan.mated[name], tally.rival[name]
    people = len(np.unique(plan.people[gallery.enrolled]))
    return Searches(
        probes, mated[probes], ahead[probes], rival[probes], people, rival[gallery.strangers]
    )


def _distributions(genuine: np.ndarray, impostors: Impostors) -> Figures:
    """Shares of pairs in 80 bins. The lowest thousandth of each kind joins the first bin."""
    kinds = {
        "genuine": (genuine, np.ones(len(genuine))),
        "impostor": (impostors.pairs.scores, impostors.weights),
    }
    finite = {kind: (s[np.isfinite(s)], w[np.isfinite(s)]) for kind, (s, w) in kinds.items()}
    spans = [np.quantile(s, [0.001, 1]) for s, _ in finite.values() if len(s)] or [np.zeros(2)]
    edges = np.histogram_bin_edges(np.concatenate(spans).astype(float), 80)
    shares = {
        kind: (
            np.histogram(np.maximum(s, edges[0]), edges, weights=w)[0] / max(w.sum(), 1)
        ).tolist()
        for kind, (s, w) in finite.items()
    }
    return {"edges": edges.tolist(), **shares}
