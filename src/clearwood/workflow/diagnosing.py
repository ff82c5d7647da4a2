"""What `debug.diagnose` finds about a result's training, in the words of the command line."""

from dataclasses import replace

from clearwood.debug import diagnose
from clearwood.debug.findings import Finding
from clearwood.workflow.result import Result
from clearwood.workflow.sample import Sample

# In place of the words of `diagnose`, which speak of X and y, and of a score other than ours.
_NO_BETTER = (
    "The model has learnt little that holds on unseen rows. Try --model best, more rows, or "
    "columns that say more about the target."
)


def diagnosed(result: Result, sample: Sample) -> Result:
    """The result with its findings."""
    folds, model = result.held_out.folds, result.model
    if len(folds) == 1 and result.held_out.method != "training_rows":
        (fold,), rows = folds, folds[0].learnt.without_copies()
        found = diagnose(fold.model, rows.X, rows.y, X_val=fold.X, y_val=fold.y, seed=sample.seed)
    else:
        rows = sample.without_copies()
        found = diagnose(model, rows.X, rows.y, seed=sample.seed)
    if not found and not getattr(model, "converged_", True):
        message = f"The loss was still falling when training stopped at max_iter={model.max_iter}."
        found.append(Finding("not_converged", message, {"max_iter": max(200, 5 * model.max_iter)}))
    # The result has its own word on these two, from more rows than a diagnosis looks at.
    overruled = {note.kind for note in result.warnings} & {"class_imbalance"}
    overruled |= {"no_better_than_baseline"} if result.beats_baseline else set()
    findings = [
        replace(each, message=_NO_BETTER) if each.kind == "no_better_than_baseline" else each
        for each in found
        if each.kind not in overruled
    ]
    return replace(result, findings=tuple(findings), unchecked=found.skipped)
