"""Figures for the groups that a label makes, such as each pose."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from facesphere_tasks.metrics.identification import Searches
from facesphere_tasks.metrics.tally import Plan, Tally

FEWEST_PEOPLE = 3
"""A label's value that fewer people share could be a name, and is not reported."""
NUISANCES = ("expression", "pose", "occlusion")
"""Sets vary these one at a time, so the frontal scans hold all the expressions, and so on."""
_Z = 1.96
Figures = dict[str, Any]


def by_label(
    labels: Mapping[str, np.ndarray],
    plan: Plan,
    tally: Tally,
    searches: Searches,
    threshold: float,
    false_accepts: np.ndarray,
) -> Figures:
    """`by`: each group's probes, and its impostor pairs, at one threshold. `by_omitted`: the rest.

    A group's `alike` has only those probes that are like most first scans in the other `NUISANCES`.
    `false_accepts` counts each scan's impostor pairs above the threshold.
    """
    people, probes = plan.people, searches.probes
    outcomes = {"rank1": searches.hits(), "vr": searches.mated > threshold}
    firsts = np.unique(people, return_index=True)[1]
    usual = {name: _is_usual(labels[name], firsts) for name in NUISANCES if name in labels}

    def measured(scans: np.ndarray) -> Figures:
        chosen, whose = scans[probes], people[probes][scans[probes]]
        right = {name: outcome[chosen] for name, outcome in outcomes.items()}
        return {
            "people": len(np.unique(whose)),
            "probes": len(whose),
            **{name: float(hits.mean()) if len(hits) else None for name, hits in right.items()},
            "intervals": {name: interval(hits, whose) for name, hits in right.items() if len(hits)},
        }

    by: Figures = {}
    omitted: Figures = {}
    for column, values in labels.items():
        held = [name for name in usual if name != column]
        alike = np.all([np.ones(len(people), bool), *(usual[name] for name in held)], axis=0)
        omitted[column] = {"blank": int((values == "").sum()), "rare": 0, "held": held}
        for value in np.unique(values[values != ""]).tolist():
            group = values == value
            if (sharing := len(np.unique(people[group]))) < FEWEST_PEOPLE:
                omitted[column]["rare"] += int(group.sum())
                continue
            pairs = tally.impostor_pairs[group].sum()
            by.setdefault(column, {})[value] = measured(group) | {
                "scans": int(group.sum()),
                "people": sharing,
                "far": float(false_accepts[group].sum() / pairs) if pairs else None,
                "alike": measured(group & alike),
            }
    return {"by": by, "by_omitted": omitted}


def _is_usual(values: np.ndarray, firsts: np.ndarray) -> np.ndarray:
    """Blank, or the commonest value among people's first scans, in any letter case."""
    values = np.char.lower(values)
    return (values == "") | (values == Counter(values[firsts].tolist()).most_common(1)[0][0])


def interval(hits: np.ndarray, people: np.ndarray) -> list[float]:
    """Wilson's 95% interval of a share, with as many trials as one person's repeats are worth.

    Where all or none succeed, nothing shows that worth, and each person counts once.
    """
    share, person = float(hits.mean()), np.unique(people, return_inverse=True)[1]
    variance = (np.bincount(person, hits - share) ** 2).sum() / len(hits) ** 2
    worth = share * (1 - share) / variance if variance else 0
    trials = np.clip(worth, person.max() + 1, len(hits))
    centre = share + _Z**2 / (2 * trials)
    reach = _Z * np.sqrt(share * (1 - share) / trials + _Z**2 / (4 * trials**2))
    low, high = np.array([centre - reach, centre + reach]) / (1 + _Z**2 / trials)
    return [float(low) if share > 0 else 0.0, float(high) if share < 1 else 1.0]
