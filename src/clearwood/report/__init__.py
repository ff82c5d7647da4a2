"""What `train` found, as one HTML file that works offline."""

from clearwood.report.page import write_report

__all__ = ["write_report"]
