"""Moved to `distributed.scheduler`."""

from clearwood.workflow.distributed.scheduler import connect as connect
from clearwood.workflow.distributed.scheduler import local_cluster as local_cluster
