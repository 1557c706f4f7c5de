from . import parcels, prices

VAN_VOLUME = 6000000
VAN_LOAD = 900


def load(batch):
    return sum(kilos for kilos, _ in batch)


def vans_needed(batch, spare=0.1):
    room = sum(parcels.volume(sides) for _, sides in batch) / VAN_VOLUME
    return int(max(room, load(batch) / VAN_LOAD) * (1 + spare)) + 1


def takings(batch):
    carried = [(kilos, sides) for kilos, sides in batch if parcels.fits(kilos)]
    return sum(prices.fee_with_tax(kilos, sides, tax=0) for kilos, sides in carried)
