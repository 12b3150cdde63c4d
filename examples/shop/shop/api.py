"""The replies that docs/api.md describes."""

from shop import pricing


def menu() -> list[dict[str, object]]:
    return [{"item": item, "cents": cents} for item, cents in pricing.MENU.items()]


def price(item: str, count: int) -> dict[str, object]:
    return {"item": item, "n": count, "cents": pricing.total(item, count)}
