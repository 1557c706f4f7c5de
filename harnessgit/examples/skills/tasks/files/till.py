"""A shop's arithmetic. Money is in whole cents."""

__all__ = ["TillError", "line_total"]


class TillError(Exception):
    pass


def line_total(price: int, quantity: int) -> int:
    return price * quantity
