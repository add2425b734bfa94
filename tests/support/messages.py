"""Check what a message says, and leave its wording free."""

import re


def says(message, facts):
    """Say whether the message has the facts in order. `…` between two of them stands for any words."""
    return bool(re.search(".*".join(re.escape(fact.strip()) for fact in facts.split("…")), str(message), re.DOTALL))
