"""Plots and the self-contained HTML files that hold them. The pages draw the same plots."""

from echowatch.study.report.collector import Collector
from echowatch.study.report.document import write_report
from echowatch.study.report.record import ChannelRecord

__all__ = ["ChannelRecord", "Collector", "write_report"]
