"""Reads lengths of time such as 1h30m."""

import re

UNITS = {"h": 3600, "m": 60, "s": 1}


def seconds(text: str) -> int:
    part = rf"(\d+)([{''.join(UNITS)}])"
    if not re.fullmatch(f"(?:{part})+", text):
        raise ValueError(f"{text!r} is not a duration")
    return sum(int(count) * UNITS[unit] for count, unit in re.findall(part, text))
