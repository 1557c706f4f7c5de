from .parcels import billed_weight, fits

BASE_FEE = 4
FEE_PER_KILO = 2
FEE_PER_KILO_ABROAD = 5


def fee(kilos, sides, abroad=False):
    if not fits(kilos, abroad):
        raise ValueError("too heavy")
    rate = FEE_PER_KILO_ABROAD if abroad else FEE_PER_KILO
    return BASE_FEE + rate * billed_weight(kilos, sides)


def fee_with_tax(kilos, sides, abroad=False, tax=0.2):
    return round(fee(kilos, sides, abroad) * (1 + tax), 2)
