#!/usr/bin/env python3
"""Writes the built-in table of model prices, and its licence, from PyPI's genai-prices.

python3 -m venv /tmp/prices && /tmp/prices/bin/pip install genai-prices
/tmp/prices/bin/python scripts/make-prices.py
"""

import json
import re
from datetime import UTC, datetime
from decimal import Decimal
from importlib import metadata
from pathlib import Path

from genai_prices import data, types

FOLDER = Path(__file__).resolve().parent.parent / "crates/sexton-steps/data"
SELLERS = ("openai", "anthropic", "openrouter")
RATES = ("input", "output", "cache_read", "cache_write")
# Open models cost what their host asks, and the others do not answer chat requests in text.
LEFT_OUT = re.compile("^gpt-oss|audio|image|realtime|transcribe|tts")
# Regional processing costs more for all models but these: OpenAI's from before 5 March 2026, and
# Anthropic's from before Claude 4.6.
NO_SURCHARGE = re.compile(
    r"ada|babbage|curie|davinci|text-|ft:|chatgpt-4o|codex-mini|computer-use|o[134]"
    r"|gpt-[34]|gpt-5($|-|\.[123]($|-))|claude-(2|v1|3|haiku-4|opus-4-[015]|sonnet-4-[05])"
)


def pattern(clause: object) -> str:
    """A regular expression that finds the lower-case model names that a clause matches."""
    match clause:
        case types.ClauseOr():
            return "|".join(map(pattern, clause.or_))
        case types.ClauseEquals():
            return f"^{re.escape(clause.equals.lower())}$"
        case types.ClauseStartsWith():
            return f"^{re.escape(clause.starts_with.lower())}"
        case types.ClauseEndsWith():
            return f"{re.escape(clause.ends_with.lower())}$"
        case types.ClauseContains():
            return re.escape(str(clause.contains).lower())
        case types.ClauseRegex():
            return str(clause.regex)
    raise ValueError(f"cannot translate {clause!r}")


def rate(price: Decimal | types.TieredPrices, above: int) -> float:
    if isinstance(price, Decimal):
        return float(price)
    reached = [tier.price for tier in price.tiers if tier.start <= above]
    return float(reached[-1] if reached else price.base)


def tiers(model: types.ModelInfo) -> list[dict[str, object]]:
    """Today's prices, for prompts above each size at which one of them changes."""
    today = model.get_prices(datetime.now(UTC))
    prices = {
        name: price for name in RATES if (price := getattr(today, f"{name}_mtok")) is not None
    }
    if model.id.endswith(":free"):
        prices = {"input": Decimal(0), "output": Decimal(0)}
    if "embedding" in model.id:
        prices.setdefault("output", Decimal(0))
    if "input" not in prices or "output" not in prices:
        return []
    tiered = [price for price in prices.values() if isinstance(price, types.TieredPrices)]
    sizes = sorted({0} | {tier.start for price in tiered for tier in price.tiers})
    return [
        {"above": size, "price": {name: rate(price, size) for name, price in prices.items()}}
        for size in sizes
    ]


def row(seller: str, model: types.ModelInfo) -> dict[str, object]:
    priced = [] if LEFT_OUT.search(model.id) else tiers(model)
    fields: dict[str, object] = {
        "seller": seller,
        "model": model.id,
        "pattern": pattern(model.match).replace("\\-", "-"),
        "tiers": priced,
    }
    if priced and seller != "openrouter" and not NO_SURCHARGE.match(model.id):
        fields["regional_surcharge"] = True
    return fields


def is_callable(seller: str, model: types.ModelInfo) -> bool:
    """OpenRouter's names are `maker/model`, and its batch prices do not apply to a single call."""
    return seller != "openrouter" or ("/" in model.id and not model.id.endswith(":batch"))


def main() -> None:
    rows = [
        row(provider.id, model)
        for provider in data.providers
        if provider.id in SELLERS
        for model in provider.models
        if is_callable(provider.id, model)
    ]
    # A row with no price stays, so that its names do not fall to a later, looser pattern.
    (FOLDER / "prices.json").write_text("[\n" + ",\n".join(map(json.dumps, rows)) + "\n]\n")
    source = metadata.distribution("genai-prices")
    (FOLDER / "prices.LICENSE").write_text(
        f"prices.json is made by scripts/make-prices.py from genai-prices {source.version}\n"
        "(https://github.com/pydantic/genai-prices), which has this licence:\n\n"
        f"{source.read_text('licenses/LICENSE')}"
    )
    print(f"{sum(1 for row in rows if row['tiers'])} priced models")


if __name__ == "__main__":
    main()
