"""Moved to `distributed.predicting`."""

from clearwood.workflow.distributed.predicting import StreamedPredictions as StreamedPredictions
