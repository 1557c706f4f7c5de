"""Providers, prices and the gateway through which a harness reaches its models."""

from harnessgit.models.gateway import Gateway
from harnessgit.models.line import Line, Rules, Traffic
from harnessgit.models.prices import Prices

__all__ = ["Gateway", "Line", "Prices", "Rules", "Traffic"]
