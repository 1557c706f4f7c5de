MAX_WEIGHT = 30
MAX_WEIGHT_ABROAD = 20
VOLUME_DIVISOR = 5000


def volume(sides):
    length, width, height = sides
    return length * width * height


def volume_weight(sides):
    return volume(sides) / VOLUME_DIVISOR


def billed_weight(kilos, sides, step=0.5):
    heavier = max(kilos, volume_weight(sides))
    return -(-heavier // step) * step


def fits(kilos, abroad=False):
    return kilos <= (MAX_WEIGHT_ABROAD if abroad else MAX_WEIGHT)
