"""What things cost, in cents."""

MENU = {"espresso": 300, "latte": 450, "tea": 250}
MAX_COUNT = 99


def total(item: str, count: int) -> int:
    if item not in MENU:
        raise ValueError(f"{item!r} is not on the menu")
    if not 1 <= count <= MAX_COUNT:
        raise ValueError(f"n must be 1 to {MAX_COUNT}")
    return MENU[item] * count
