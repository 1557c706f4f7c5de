"""What a model's tokens cost."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING

from harnessgit.config import Price

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider


@dataclass(frozen=True)
class Usage:
    """The tokens of one call."""

    input: int = 0  # cached ones included
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0  # those kept for an hour included
    cache_write_hour: int = 0
    searches: int = 0
    tier: str = ""  # a service tier or speed that has prices of its own, such as `priority` or `fast`


class Prices:
    """The user's `[prices]` first, then the data that genai-prices ships."""

    def __init__(self, table: Mapping[str, Price]) -> None:
        self._table = dict(table)
        self._aliases: dict[str, str] = {}

    def knows(self, model: str) -> bool:
        return model in self._table or _listed(model) is not None

    def cost(self, model: str, usage: Usage) -> float | None:
        """In dollars. None: the model has no known price, which does not make it free."""
        if price := self._table.get(model):
            read = price.input if price.cache_read is None else price.cache_read
            write = price.input if price.cache_write is None else price.cache_write
            fresh = usage.input - usage.cache_read - usage.cache_write
            cached = usage.cache_read * read + usage.cache_write * write
            return (fresh * price.input + cached + usage.output * price.output) / 1e6
        if not (listed := _listed(model)):
            return None
        import genai_prices

        provider, info = listed
        tokens = genai_prices.Usage(
            input_tokens=usage.input,
            output_tokens=usage.output,
            cache_read_tokens=usage.cache_read,
            cache_write_tokens=usage.cache_write,
            cache_write_1h_tokens=usage.cache_write_hour,
            web_searches=usage.searches,
        )
        context = {"service_tier": usage.tier, "speed": usage.tier} if usage.tier else None
        return float(info.calc_price(tokens, provider, price_context=context).total_price)

    def charge(self, model: str, version: str | None, usage: Usage) -> float | None:
        """An alias or a deployment's name is priced, and from then on held, as the model that answered."""
        if version and not self.knows(model):
            self._aliases[model] = version
        return self.cost(self._aliases.get(model, model), usage)

    def most(self, model: str, ceiling: Usage) -> float:
        """What to hold for a call. Without a price there is nothing to hold."""
        # A few models charge less for writing to the cache than for plain input.
        ways = {ceiling, replace(ceiling, cache_write=0, cache_write_hour=0)}
        return max(self.cost(self._aliases.get(model, model), usage) or 0.0 for usage in ways)


@lru_cache(maxsize=256)
def _listed(model: str) -> "tuple[Provider, ModelInfo] | None":
    import genai_prices
    from genai_prices.data_snapshot import get_snapshot

    # OpenAI's embedding models are found only when their provider is named.
    for name in (None, "openai"):
        try:
            provider, info = get_snapshot().find_provider_model(model, None, name, None)
        except LookupError:
            continue
        # Models that are billed by the minute or the page are listed with no price for tokens.
        tokens = genai_prices.Usage(input_tokens=1000, output_tokens=1000)
        return (provider, info) if info.calc_price(tokens, provider).total_price else None
    return None
