"""What `debug.diagnose` finds about a result's training, in the words of the command line."""

from dataclasses import replace
from typing import Any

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
    """The result with its findings, which are about the model inside any wrappers."""

    def as_learnt(rows: Sample) -> Sample:
        return rows.logarithmic() if result.log_target else rows

    folds, model = result.held_out.folds, result.model.innermost
    witness, learnt, unseen = model, sample, dict[str, Any]()
    if len(folds) == 1 and result.held_out.method != "training_rows":
        witness, learnt, rows = (
            folds[0].model.innermost,
            folds[0].learnt,
            as_learnt(folds[0].unseen),
        )
        unseen = {"X_val": rows.X, "y_val": rows.y, "sample_weight_val": rows.weight}
    learnt = as_learnt(learnt.without_copies())
    if learnt.y.n_unique() == 1:
        return replace(result, unchecked="The scored model's rows all have the same target.")
    found = diagnose(
        witness,
        learnt.X,
        learnt.y,
        seed=sample.seed,
        metric="rmse" if result.log_target else result.metrics[result.deciding_metric],
        positive=sample.positive
        if sample.classifies and sample.positive in witness.classes_
        else None,
        sample_weight=learnt.weight,
        splitter=learnt.splitter,
        **unseen,
    )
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
