"""Snakemake's account of why a job runs, corrected. Its own would name the clock by which the planner steers it."""

import logging
from collections import defaultdict
from collections.abc import Callable, Mapping

from snakemake.logging import logger
from snakemake_interface_logger_plugins.common import LogEvent

_SUMMARY = "Reasons:\n"


def correct_reasons(reasons: Callable[[], Mapping[int, tuple[str, str]]]) -> None:
    """`reasons` returns the rule and the planner's reason of each outdated job, by Snakemake's number for it."""

    def correct(record: logging.LogRecord) -> bool:
        facts = vars(record)
        if facts.get("event") == LogEvent.JOB_INFO and facts["jobid"] in reasons():
            facts["reason"] = reasons()[facts["jobid"]][1]
        elif str(record.msg).startswith(_SUMMARY) and reasons():
            rules = defaultdict(set)
            for rule, reason in reasons().values():
                rules[reason].add(rule)
            record.msg = _SUMMARY + "\n".join(
                f"    {why}:\n        {', '.join(sorted(rules[why]))}" for why in sorted(rules)
            )
        return True

    logger.addFilter(correct)
