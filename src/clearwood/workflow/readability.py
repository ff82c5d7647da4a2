"""What readability costs: the share of boosting's gain over the baseline that a model keeps."""

from dataclasses import replace

from clearwood import families
from clearwood.errors import ClearwoodError, ClearwoodWarning, ignoring
from clearwood.workflow.choosing import MOST_ROWS_COMPARED
from clearwood.workflow.families import candidates
from clearwood.workflow.result import Result
from clearwood.workflow.scoring import out_of_fold

READABLE = ("tree", "id3", "c45", "linear", "additive")
FEWEST_ROWS = 100  # On fewer, such a share is all noise.


def readability(result: Result) -> str:
    """One sentence, or nothing if no readable model was tried."""
    metric = result.metrics[result.deciding_metric]
    scores, remark = {each.name: each.scores[metric.name] for each in result.comparison}, ""
    if len(result.held_out.truth) < FEWEST_ROWS:
        return ""
    if not scores:
        if result.model_name not in READABLE or (boosted := _boosted(result)) is None:
            return ""
        scores = {"boosting": boosted, "baseline": result.baselines[metric.name]}
        scores[result.model_name] = result.scores[metric.name]
        if len(result.held_out.folds[0].learnt) > MOST_ROWS_COMPARED:
            remark = f" on {MOST_ROWS_COMPARED:,} of the training rows"
    family = result.model_name
    if family not in READABLE:
        tried = [name for name in READABLE if name in scores]
        family = max(tried, key=lambda name: metric.sign * scores[name], default="")
    if not {family, "boosting"} <= scores.keys():  # A search may have had no time for one of them.
        return ""

    own, boosted, plain = (scores[name] for name in (family, "boosting", "baseline"))
    figures = (
        f"{metric.words} {metric.shown(own)}, against {metric.shown(boosted)} for boosting{remark} "
        f"and {metric.shown(plain)} for the baseline"
    )
    title = families.get(family).title
    title = title if title[:2].isupper() else title.lower()
    if not metric.sign * (boosted - plain) > 0:
        return (
            f"Boosting gains nothing over the baseline, so the {title} gives up nothing: {figures}."
        )
    kept = (own - plain) / (boosted - plain)
    share = "all" if kept >= 0.995 else "none" if kept < 0.005 else f"{kept:.0%}"
    return f"The {title} keeps {share} of boosting's gain over the baseline: {figures}."


def _boosted(result: Result) -> float | None:
    """The deciding score of default boosting, fitted and scored on the rows that the model was."""
    folds = []
    for fold in result.held_out.folds:
        rows = fold.learnt.at_most(MOST_ROWS_COMPARED)
        try:
            with ignoring(ClearwoodWarning):
                booster = rows.fit(candidates("boosting", rows, {}, len(rows))["boosting"])
        except ClearwoodError:  # As where a fold has only one class.
            return None
        folds.append(replace(fold, model=booster))
    return result.metrics[result.deciding_metric](out_of_fold(folds))
