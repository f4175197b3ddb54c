"""Labels that the faces contradict. Every figure here is in the units of `sigmas`."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from facesphere_tasks.collection.fits import Fits
from facesphere_tasks.collection.sigmas import sigma_at

# Chosen on development people of GNM Head, seen by scanners and depth cameras.
GAP = 2.0
"""A suspect is this much more like another person than like its own."""
UNRELATED, RELATED = 1.0, 3.5
"""Below the first, two scans are no more alike than strangers; above the second, they agree."""
AS_ALIKE = 0.8
"""Two names are one person if they are this share as like each other as each is like itself."""


class Findings(NamedTuple):
    suspects: list[int]
    """Scans that belong to their rival, surest first."""
    strangers: list[int]
    """Scans that are like nobody, under a name whose other scans agree."""
    aliases: list[int]
    """For each person under two names, a scan under the rarer one; its rival is the other."""


def findings(fit: Fits, people: np.ndarray) -> Findings:
    """Each fault once, from the fits of all scans."""
    sizes = np.bincount(people)
    members = np.split(np.argsort(people, kind="stable"), np.cumsum(sizes)[:-1])
    ranked, starts = fit.own[np.lexsort([fit.own, people])], np.cumsum(sizes) - sizes
    usual = (ranked[starts + (sizes - 1) // 2] + ranked[starts + sizes // 2]) / 2  # the median
    # What the best of so many strangers reaches by chance: for one scan, and for any two people.
    likely = sigma_at(min(2 / len(sizes), 0.01))
    sure = max(sigma_at(0.5 / len(sizes) ** 2), RELATED)

    aliases: dict[frozenset[int], int] = {}
    for person in np.argsort(sizes, kind="stable").tolist():
        rows = members[person]
        floor = likely + UNRELATED / 2 if len(rows) > 1 else sure
        if fit.rival_fit[rows].max() <= floor:
            continue
        rival = Counter(fit.rival[rows].tolist()).most_common(1)[0][0]
        agreeing = rows[fit.rival[rows] == rival]
        least = np.nanmax([floor, *AS_ALIKE * usual[[person, rival]]])
        is_whole = usual[person] > likely if len(rows) > 1 else sizes[rival] == 1
        typical = np.quantile(fit.rival_fit[agreeing], 0.5, method="lower")
        if is_whole and 2 * len(agreeing) > len(rows) and typical > least:
            clearest = agreeing[fit.rival_fit[agreeing].argmax()]
            aliases.setdefault(frozenset((person, rival)), int(clearest))

    suspects: dict[int, None] = {}
    left = sizes.copy()
    odd = (fit.own < UNRELATED) & (usual[people] > likely) & (sizes[people] > 2)
    # Once the label is in doubt, a weaker sign of the owner will do.
    plausible = fit.rival_fit > np.where(odd, likely - UNRELATED, likely)
    candidates = np.flatnonzero(
        plausible & ~(fit.rival_fit < fit.own + np.where(odd, UNRELATED, GAP))
    )
    for row in candidates[np.argsort(-fit.rival_fit[candidates], kind="stable")].tolist():
        person, rival = int(people[row]), int(fit.rival[row])
        # With no other scan left under its name, nothing speaks against the label but the rival.
        unopposed = left[person] == 1 and fit.rival_fit[row] < np.fmax(
            sure, AS_ALIKE * usual[rival]
        )
        if not (unopposed or fit.nearest[row] in suspects or frozenset((person, rival)) in aliases):
            suspects[row] = None
            left[person] -= 1

    strangers = [row for row in np.flatnonzero(odd).tolist() if row not in suspects]
    return Findings(list(suspects), strangers, list(aliases.values()))
