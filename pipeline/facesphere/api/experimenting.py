"""`experiment`: methods over splits, settings and studies, as one graph, kept under a name."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from itertools import islice, product
from typing import TYPE_CHECKING, Any, Unpack

from facesphere.api.additions import listed, named
from facesphere.api.request import Options, Request, check_request
from facesphere.errors import FacesphereError
from facesphere.evaluation.run import shareable, strict
from facesphere.evaluation.trials import Trials
from facesphere.experiments.outcome import Experiment, compared
from facesphere.methods.recipe import Recipe, make_recipe
from facesphere.methods.registry import is_built_in, looked_up
from facesphere.progress import Monitor
from facesphere.report.writing import simulation_remark
from facesphere.settings import DESCRIPTOR_SECTIONS, SOURCE_SECTIONS, resolve
from facesphere.settings.layers import parse_assignment
from facesphere.settings.sections import flatten
from facesphere.study import Address, editing
from facesphere.study.folder import absolute
from facesphere.study.layout import EXPERIMENTS

if TYPE_CHECKING:
    from facesphere.methods.descriptors import Descriptor
    from facesphere.methods.method import Method

MOST_VARIANTS = 200
FEWEST_RESAMPLES = 50
Variant = tuple[dict[str, Any], Recipe]
"""The value of each swept setting, and all that follows from them."""


def experiment(
    study: Address,
    name: str,
    *,
    methods: Sequence[str | Method] = (),
    sweep: Mapping[str, Any] | None = None,
    against: str | None = None,
    beside: Sequence[Address] = (),
    labels: Mapping[str, str] | None = None,
    **options: Unpack[Options],
) -> Experiment:
    """A table, a plot and LaTeX, in STUDY/experiments/NAME. Nothing else in the study changes.

    Args:
        sweep: Settings, each with the values to try. Every combination is run.
        against: A method to test each other one against, on the same resamples of people.
        beside: Other studies to run the same on.
        labels: What to call methods, settings and studies in the table and the plot.
    """
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", name):
        raise FacesphereError(
            f"An experiment cannot be called {name!r}. Use lower-case letters, digits, _ and -."
        )
    others = beside if isinstance(beside, list | tuple) else [beside]
    addresses = [*dict.fromkeys(map(absolute, [study, *others]))]
    titles = [os.path.basename(address) for address in addresses]
    titles = titles if len(set(titles)) == len(titles) else addresses
    monitor = options["monitor"] = options.get("monitor") or Monitor(options.get("quiet", False))
    swept, shown = named(sweep), named(labels)
    requests = [check_request(address, options, None, methods, False) for address in addresses]
    variants = [_variants(own, swept, options.get("descriptors", ())) for own in requests]
    resamples = max(requests[0].recipe.settings.evaluation.resamples, FEWEST_RESAMPLES)
    with ExitStack() as stack:
        drafts = [stack.enter_context(editing(address)) for address in addresses]
        chosen = []
        for draft, request in zip(drafts, requests, strict=True):
            draft.check_finished()
            own = request.additions.methods(_affected(request, methods, swept), draft.scans)
            chosen.append(_with_baseline(own, against))
        known = [*dict.fromkeys(method.name for own in chosen for method in own), *swept, *titles]
        if unknown := shown.keys() - known:
            raise FacesphereError(
                f"There is no {min(unknown)!r} to label. There are: {', '.join(known)}."
            )
        cluster = stack.enter_context(requests[0].cluster)
        cluster.start(sum(len(draft.scans) for draft in drafts))
        with monitor.during("Experimenting"):
            trials = [Trials(draft, resamples if against else 0) for draft in drafts]
            graph = [
                [own.graph(recipe, its_methods, requests[0].repeats) for _, recipe in recipes]
                for own, its_methods, recipes in zip(trials, chosen, variants, strict=True)
            ]
            done = cluster.compute("experiment", graph)
        rows = [
            {"study": title, "settings": values} | row
            for title, own, recipes, outcomes in zip(titles, trials, variants, done, strict=True)
            for (values, _), outcome in zip(recipes, outcomes, strict=True)
            for row in compared(outcome, against, len(own.tested))
        ]
        notes = [
            f"{title}: {note}" if others else note
            for title, own in zip(titles, trials, strict=True)
            for note in own.notes
        ]
        if not rows:
            raise FacesphereError(" ".join(["No method could be tested.", *notes]))
        content = {"name": name, "rows": rows, "against": against, "labels": shown, "notes": notes}
        content["remark"] = simulation_remark(*drafts)
        content["studies"] = {
            title: {"revision": draft.revision, "settings": shareable(request.recipe.settings)}
            for title, draft, request in zip(titles, drafts, requests, strict=True)
        }
        result = Experiment(strict(content), drafts[0].url(f"{EXPERIMENTS}/{name}"))
        for file, data in result.files().items():
            drafts[0].put(f"{EXPERIMENTS}/{name}/{file}", data)
    return result


def _variants(
    request: Request, sweep: Mapping[str, Any], descriptors: Sequence[Descriptor]
) -> list[Variant]:
    choices = []
    for name, given in sweep.items():
        if name.partition(".")[0] in (*SOURCE_SECTIONS, "store") or name == "evaluation.methods":
            raise FacesphereError(
                f"{name} cannot be swept over stored faces. List methods with --methods; for the "
                "others, extract a study for each value and set them side by side with --beside."
            )
        values = listed(given)
        if isinstance(given, str):
            values = [parse_assignment(f"{name}={value}")[name] for value in values]
        values = [value.item() if hasattr(value, "item") else value for value in values]  # NumPy's
        choices.append([*{repr(value): value for value in values}.values()])
    combinations = [*islice(product(*choices), MOST_VARIANTS + 1)]
    if not 0 < len(combinations) <= MOST_VARIANTS:
        raise FacesphereError(f"A sweep takes from 1 to {MOST_VARIANTS} combinations of values.")
    base, variants = request.recipe.settings.model_dump(), []
    for combination in combinations:
        settings = resolve(dict(zip(sweep, combination, strict=True)), base)
        known = dict(flatten(settings))
        variants.append(({name: known[name] for name in sweep}, make_recipe(settings, descriptors)))
    return variants


def _affected(
    request: Request, given: Sequence[str | Method], sweep: Mapping[str, Any]
) -> list[Method]:
    """Unless built-in methods are named, those that a sweep cannot change are left out."""
    sections = {name.partition(".")[0] for name in sweep}
    is_named = any(isinstance(method, str) for method in given)
    if is_named or request.recipe.settings.evaluation.methods or not sections:
        return request.methods
    if sections - {*DESCRIPTOR_SECTIONS, "selection"}:
        return request.methods

    def reads(method: Method) -> set[str]:
        descriptors = filter(None, map(request.recipe.descriptors.get, method.inputs))
        return set(method.depends_on or ()).union(*(own.depends_on for own in descriptors))

    return [m for m in request.methods if not is_built_in(m) or reads(m) & sections]


def _with_baseline(methods: list[Method], against: str | None) -> list[Method]:
    if against is None or any(method.name == against for method in methods):
        return methods
    return [*looked_up([against]), *methods]
