"""Works out the answer to each task of the agent example from shop.json, by the shop's policies."""

import json
import math
from collections import Counter
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path

import harnessgit

FOLDER = Path(harnessgit.__file__).parent / "examples" / "agent"
SHOP = json.loads((FOLDER / "shop.json").read_bytes(), parse_float=Decimal)
PRODUCTS, CUSTOMERS = SHOP["products"], SHOP["customers"]
TEA = [sku for sku, product in PRODUCTS.items() if product["category"] == "tea"]
TODAY = date(2026, 6, 30)


def price(sku):
    return PRODUCTS[sku]["price"]


class Order:
    def __init__(self, customer, **items):
        self.customer, self.items = customer, Counter(items)
        self.zone, self.member = CUSTOMERS[customer]["zone"], CUSTOMERS[customer]["member"]
        self.grams = sum(PRODUCTS[sku]["grams"] * count for sku, count in items.items())
        self.tea = Decimal(sum(price(sku) * count for sku, count in items.items() if sku in TEA))
        self.teaware = Decimal(sum(price(sku) * count for sku, count in items.items() if sku not in TEA))
        self.discount = self.tea / 10 * self.member
        goods = self.tea + self.teaware - self.discount
        rate = {"home": 4, "europe": 9, "world": 15}[self.zone] + 3 * (math.ceil(self.grams / 1000) - 1)
        self.shipping = Decimal(0 if self.zone == "home" and goods >= 60 else rate)
        self.total = goods + self.shipping


class Placed(Order):
    def __init__(self, name, row):
        super().__init__(row["customer"], **row["items"])
        self.id, self.status, self.placed = name, row["status"], date.fromisoformat(row["placed"])
        self.delivered, self.late, self.returnable = None, False, False
        if row["delivered"]:
            self.delivered = date.fromisoformat(row["delivered"])
            self.days = (self.delivered - self.placed).days
            self.late = self.days > {"home": 3, "europe": 7, "world": 14}[self.zone]
            self.last_return_day = self.delivered + timedelta(60 if self.member else 30)
            self.returnable = bool(self.teaware) and self.last_return_day >= TODAY
        self.voucher = Decimal((8 if self.member else 5) * self.late)
        self.refund = (self.teaware - Decimal("2.50") * (not self.member)) * self.returnable


ORDERS = {name: Placed(name, row) for name, row in SHOP["orders"].items()}
SALES = [order for order in ORDERS.values() if order.status != "cancelled"]


def month(number):
    return [order for order in SALES if order.placed.month == number]


def of(customer):
    return [order for order in SALES if order.customer == customer]


def units(orders):
    return sum((order.items for order in orders), Counter())


def top(values):
    (name, first), (_, second) = Counter(values).most_common(2)
    assert first > second, "a tie has two right answers"
    return name


def spell(value):
    """As prompt.md asks."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.2f}" if isinstance(value, Decimal) else str(value)


ANSWERS = {
    "lookup-1": ORDERS["O117"].status,
    "lookup-2": ORDERS["O142"].customer,
    "lookup-3": price("T4"),
    "lookup-4": ORDERS["O108"].delivered,
    "lookup-5": ORDERS["O131"].member,
    "lookup-6": ORDERS["O155"].items.total(),
    "lookup-7": top({sku: product["grams"] for sku, product in PRODUCTS.items()}),
    "lookup-8": top({sku: PRODUCTS[sku]["grams"] / price(sku) for sku in TEA}),
    "lookup-9": ORDERS["O126"].grams,
    "lookup-10": sum(one == {"zone": "europe", "member": True} for one in CUSTOMERS.values()),
    "pricing-1": ORDERS["O104"].total,
    "pricing-2": ORDERS["O122"].total,
    "pricing-3": ORDERS["O137"].shipping,
    "pricing-4": Order("C07", T5=2, T3=3).total,
    "pricing-5": Order("C08", W1=1, W3=4).total,
    "pricing-6": Order("C01", T5=4).shipping == 0,
    "pricing-7": next(n for n in range(1, 99) if not Order("C12", T2=n).shipping),
    "pricing-8": Order("C02", T1=5, W4=1).total - Order("C06", T1=5, W4=1).total,
    "pricing-9": Order("C04", T6=8).shipping,
    "pricing-10": Order(ORDERS["O149"].customer, **(ORDERS["O149"].items + Counter(W2=1))).total,
    "pricing-11": Order("C09", W1=1).total + Order("C09", T4=1).total - Order("C09", W1=1, T4=1).total,
    "pricing-12": max(n for n in range(1, 99) if Order("C11", T3=n).total <= 100),
    "pricing-13": Order("C03", **dict.fromkeys(TEA, 1)).total,
    "pricing-14": top({name: ORDERS[name].total for name in ("O111", "O133", "O160")}),
    "returns-1": ORDERS["O152"].returnable,
    "returns-2": ORDERS["O140"].returnable,
    "returns-3": ORDERS["O164"].last_return_day,
    "returns-4": ORDERS["O168"].refund,
    "returns-5": ORDERS["O166"].refund,
    "returns-6": sum(order.returnable for order in SALES),
    "returns-7": next(order.id for order in SALES if order.returnable),
    "returns-8": sum(order.refund for order in SALES if order.returnable),
    "returns-9": (ORDERS["O145"].last_return_day - TODAY).days,
    "returns-10": len({order.customer for order in SALES if order.returnable}),
    "delivery-1": ORDERS["O114"].late,
    "delivery-2": ORDERS["O129"].days,
    "delivery-3": ORDERS["O119"].voucher,
    "delivery-4": sum(order.late for order in month(4)),
    "delivery-5": sum(order.voucher for order in SALES if order.zone == "home"),
    "delivery-6": sum(order.status == "shipped" for order in SALES),
    "delivery-7": max(order.days for order in SALES if order.zone == "europe" and order.delivered),
    "delivery-8": len({order.customer for order in SALES if order.late}),
    "delivery-9": sum(order.delivered.month == 5 for order in SALES if order.delivered),
    "delivery-10": max(order.delivered for order in of("C06") if order.delivered),
    "reports-1": len(ORDERS) - len(SALES),
    "reports-2": units(SALES)["T3"],
    "reports-3": top(units(SALES)),
    "reports-4": sum(order.total for order in of("C05")),
    "reports-5": top({name: sum(order.total for order in of(name)) for name in CUSTOMERS}),
    "reports-6": sum(order.total for order in month(3)),
    "reports-7": sum(order.discount for order in SALES),
    "reports-8": sum(order.shipping == 0 for order in SALES),
    "reports-9": top({order.id: order.total for order in SALES}),
    "reports-10": sum(not order.teaware for order in SALES),
    "reports-11": sum(order.teaware for order in SALES),
    "reports-12": sum(order.shipping for order in SALES if order.zone == "world"),
    "reports-13": len({order.customer for order in SALES if order.items.keys() & {"W1", "W2"}}),
    "reports-14": sum(units(month(6))[sku] * PRODUCTS[sku]["grams"] for sku in TEA),
    "reports-15": sum(order.tea + order.teaware for order in ORDERS.values() if order.status == "cancelled"),
    "reports-16": units(month(5)).total() > units(month(4)).total(),
}
