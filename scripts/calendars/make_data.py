#!/usr/bin/env python3
"""Makes the built-in calendars in crates/sexton-time/data, whose README.md gives their format.

python3 -m venv /tmp/calendars
/tmp/calendars/bin/pip install -r scripts/calendars/requirements.txt
/tmp/calendars/bin/python scripts/calendars/make_data.py
"""

from __future__ import annotations

import re
import unicodedata
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import date, timedelta
from importlib import metadata
from pathlib import Path
from typing import Any
from zlib import crc32

import exchange_calendars
import holidays
import pandas as pd
import pycountry

DATA = Path(__file__).resolve().parents[2] / "crates/sexton-time/data"
FIRST_YEAR, LAST_YEAR = 2000, 2050
EPOCH = date(1970, 1, 1)

# The packages answer for any year, but take some holidays from tables, and leave them out once
# those end. These are the years in which the tables are whole. Check them at every upgrade.
HINDU_TABLES = (2001, 2035)
KNOWN_YEARS = {
    "BT": HINDU_TABLES,
    "FJ": HINDU_TABLES,
    "GY": HINDU_TABLES,
    "IN": HINDU_TABLES,
    "MU": HINDU_TABLES,
    "SR": HINDU_TABLES,
    "NP": (2010, 2032),
    "AIXK": (2017, 2049),  # Eid al-Adha
    "XBKK": (2000, 2029),  # Makha Bucha, Vesak, Asanha Bucha
    "XIDX": (2002, 2027),  # the Islamic, Buddhist and Hindu holidays
    "XIST": (2000, 2049),  # both Eids
    "XKAR": (2002, 2025),  # Eid al-Fitr
    "XKLS": (2003, 2029),  # Deepavali, Thaipusam, Wesak
    "XNZE": (2000, 2049),  # Matariki
    "XPHS": (2002, 2027),  # both Eids
    "XTAI": (2002, 2027),  # the days around the Lunar New Year
    "XTKS": (2000, 2040),  # the equinoxes
}

# code: what people call the exchange, and the country whose holidays name its unnamed closures.
EXCHANGES = {
    "24/5": ("Every weekday, around the clock", None),
    "24/7": ("Every day, around the clock", None),
    "AIXK": ("Astana International Exchange", "KZ"),
    "ASEX": ("Athens Stock Exchange", "GR"),
    "BVMF": ("B3 São Paulo", "BR"),
    "CMES": ("Chicago Mercantile Exchange", "US"),
    "IEPA": ("ICE Futures US", "US"),
    "us_futures": ("US futures markets", "US"),
    "XAMS": ("Euronext Amsterdam", "NL"),
    "XASX": ("Australian Securities Exchange", "AU"),
    "XBDA": ("Bermuda Stock Exchange", "BM"),
    "XBEL": ("Belgrade Stock Exchange", "RS"),
    "XBKK": ("Stock Exchange of Thailand", "TH"),
    "XBOG": ("Colombia Stock Exchange", "CO"),
    "XBOM": ("Bombay Stock Exchange", "IN"),
    "XBRA": ("Bratislava Stock Exchange", "SK"),
    "XBRU": ("Euronext Brussels", "BE"),
    "XBSE": ("Bucharest Stock Exchange", "RO"),
    "XBUD": ("Budapest Stock Exchange", "HU"),
    "XBUE": ("Buenos Aires Stock Exchange", "AR"),
    "XCBF": ("Cboe Futures Exchange", "US"),
    "XCSE": ("Nasdaq Copenhagen", "DK"),
    "XCYS": ("Cyprus Stock Exchange", "CY"),
    "XDFM": ("Dubai Financial Market", "AE"),
    "XDUB": ("Euronext Dublin", "IE"),
    "XDUS": ("Düsseldorf Stock Exchange", "DE"),
    "XEEE": ("European Energy Exchange", "DE"),
    "XETR": ("Xetra", "DE"),
    "XEUR": ("Eurex", "DE"),
    "XFRA": ("Frankfurt Stock Exchange", "DE"),
    "XHAM": ("Hamburg Stock Exchange", "DE"),
    "XHEL": ("Nasdaq Helsinki", "FI"),
    "XHKG": ("Hong Kong Stock Exchange", "HK"),
    "XICE": ("Nasdaq Iceland", "IS"),
    "XIDX": ("Indonesia Stock Exchange", "ID"),
    "XIST": ("Borsa Istanbul", "TR"),
    "XJSE": ("Johannesburg Stock Exchange", "ZA"),
    "XKAR": ("Pakistan Stock Exchange", "PK"),
    "XKLS": ("Bursa Malaysia", "MY"),
    "XKRX": ("Korea Exchange", "KR"),
    "XLIM": ("Lima Stock Exchange", "PE"),
    "XLIS": ("Euronext Lisbon", "PT"),
    "XLIT": ("Nasdaq Vilnius", "LT"),
    "XLJU": ("Ljubljana Stock Exchange", "SI"),
    "XLON": ("London Stock Exchange", "GB"),
    "XLUX": ("Luxembourg Stock Exchange", "LU"),
    "XMAD": ("Madrid Stock Exchange", "ES"),
    "XMEX": ("Mexican Stock Exchange", "MX"),
    "XMIL": ("Borsa Italiana", "IT"),
    "XMOS": ("Moscow Exchange", "RU"),
    "XNYS": ("New York Stock Exchange", "US"),
    "XNZE": ("New Zealand Exchange", "NZ"),
    "XOSL": ("Oslo Stock Exchange", "NO"),
    "XPAR": ("Euronext Paris", "FR"),
    "XPHS": ("Philippine Stock Exchange", "PH"),
    "XPRA": ("Prague Stock Exchange", "CZ"),
    "XRIS": ("Nasdaq Riga", "LV"),
    "XSAU": ("Saudi Exchange", "SA"),
    "XSES": ("Singapore Exchange", "SG"),
    "XSGO": ("Santiago Stock Exchange", "CL"),
    "XSHG": ("Shanghai Stock Exchange", "CN"),
    "XSTO": ("Nasdaq Stockholm", "SE"),
    "XSTU": ("Stuttgart Stock Exchange", "DE"),
    "XSWX": ("SIX Swiss Exchange", "CH"),
    "XTAE": ("Tel Aviv Stock Exchange", "IL"),
    "XTAI": ("Taiwan Stock Exchange", "TW"),
    "XTAL": ("Nasdaq Tallinn", "EE"),
    "XTKS": ("Tokyo Stock Exchange", "JP"),
    "XTSE": ("Toronto Stock Exchange", "CA"),
    "XWAR": ("Warsaw Stock Exchange", "PL"),
    "XWBO": ("Vienna Stock Exchange", "AT"),
    "XZAG": ("Zagreb Stock Exchange", "HR"),
}


def known_years(code: str, first: int, last: int) -> range:
    known_first, known_last = KNOWN_YEARS.get(code, (FIRST_YEAR, LAST_YEAR))
    return range(max(first, known_first), min(last, known_last) + 1)


def dated(labels: dict[date, str]) -> str:
    """`label=day step step|label=...`: each label once, with its days as differences."""
    days: dict[str, list[int]] = defaultdict(list)
    for day, label in sorted(labels.items()):
        if re.search(r"[|=\t\n]", label):
            raise ValueError(f"{label!r} holds a separator")
        days[label].append((day - EPOCH).days)
    steps = {label: (b - a for a, b in zip([0, *on], on)) for label, on in days.items()}
    return "|".join(f"{label}={' '.join(map(str, on))}" for label, on in steps.items())


def changes(labels: Iterable[tuple[date, str]]) -> dict[date, str]:
    """Keeps each label that differs from the one before it."""
    kept, last = {}, None
    for day, label in labels:
        if label != last:
            kept[day] = last = label
    return kept


def slug(text: str) -> str:
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return re.sub(r"[^a-z0-9]+", "_", plain.lower())


def public_holidays(country: str, subdivision: str | None, years: range) -> dict[date, str]:
    options: dict[str, Any] = {"subdiv": subdivision, "years": years}
    languages = holidays.country_holidays(country).supported_languages
    options["language"] = "en_US" if "en_US" in languages else None
    if country == "SE":
        # The package counts every Sunday, as the law does, and keeps the three Eves apart.
        found = holidays.country_holidays(country, categories=("public", "de_facto"), **options)
        names = {day: [n for n in found.get_list(day) if n != "Sunday"] for day in found}
        return {day: "; ".join(on) for day, on in names.items() if on}
    found = holidays.country_holidays(country, **options)
    return {day: name for day, name in found.items() if day.year in years}


def place_name(code: str, source: Any) -> str:
    known = pycountry.countries.get(alpha_2=code)
    if known is None:
        return str(type(source).__mro__[1].__name__)
    return str(getattr(known, "common_name", known.name))


def country_rows(code: str) -> Iterator[list[str]]:
    source = holidays.country_holidays(code)
    years = known_years(code, source.start_year, source.end_year)
    span = [f"{years[0]}-01-01", f"{years[-1]}-12-31"]
    place, national = place_name(code, source), public_holidays(code, None, years)
    yield [slug(code), place, *span, "", dated(national)]
    aliases = source.get_subdivision_aliases()
    for subdivision in source.subdivisions:
        own = public_holidays(code, subdivision, years)
        differs = {day: name for day, name in own.items() if national.get(day) != name}
        differs |= {day: "" for day in national if day not in own}
        iso = pycountry.subdivisions.get(code=f"{code}-{subdivision}")
        names = [name for name in aliases.get(subdivision, []) if not name.isupper()]
        name = names[0] if names else iso.name.split(" [")[0] if iso else subdivision
        yield [slug(f"{code}_{subdivision}"), f"{name}, {place}", *span, slug(code), dated(differs)]


def session_hours(calendar: Any) -> dict[date, str]:
    """Each session's edges, in local minutes since its date began, marked if it closes early."""
    table = calendar.schedule
    edges = [
        (
            table[edge].dt.tz_convert(calendar.tz).dt.tz_localize(None) - table.index
        ).dt.total_seconds()
        / 60
        for edge in ("open", "close", "break_start", "break_end")
    ]
    early = set(calendar.early_closes)
    hours = {}
    for day, start, end, pause, resume in zip(table.index, *edges):
        minutes = [start, end]
        if start < pause < resume < end:
            minutes += [pause, resume]
        elif start < pause < end <= resume:
            minutes = [start, pause]
        hours[day.date()] = ",".join(str(int(m)) for m in minutes) + ("!" if day in early else "")
    return hours


def closure_names(calendar: Any, country: str | None, years: range) -> dict[date, str]:
    names = public_holidays(country, None, years) if country else {}
    if calendar.regular_holidays is not None and calendar.regular_holidays.rules:
        rules = calendar.regular_holidays.holidays(
            str(years[0]), f"{years[-1]}-12-31", return_name=True
        )
        # The holiday packages' names are the better edited, so the exchange's only fill the gaps.
        names = {day.date(): name for day, name in rules.items()} | names
    return names


def exchange_row(code: str, aliases: list[str]) -> list[str]:
    title, country = EXCHANGES[code]
    kind = type(exchange_calendars.get_calendar(code))
    low = kind.bound_min() or pd.Timestamp(FIRST_YEAR, 1, 1)
    high = kind.bound_max() or pd.Timestamp(LAST_YEAR, 12, 31)
    years = known_years(code, low.year, high.year)
    first, last = max(low.date(), date(years[0], 1, 1)), min(high.date(), date(years[-1], 12, 31))
    calendar = kind(start=first, end=last)
    hours = session_hours(calendar)

    sessions = Counter((day.year, day.weekday()) for day in hours)
    week = {year: "".join(str(d) for d in range(7) if sessions[year, d] > 26) for year in years}
    names = closure_names(calendar, country, years)
    odd_days = {}
    for day in (first + timedelta(n) for n in range((last - first).days + 1)):
        if (day in hours) != (str(day.weekday()) in week[day.year]):
            odd_days[day] = "" if day in hours else names.get(day, "Special closure")
    last_year = Counter(label for day, label in hours.items() if day.year == last.year)
    [(usual, _)] = last_year.most_common(1)
    timeline = changes([(EPOCH, usual), *hours.items(), (last + timedelta(1), usual)])
    weeks = changes(
        (date(year, 1, 1) if year > first.year else EPOCH, week[year]) for year in years
    )
    head = [code.upper(), title, str(first), str(last), str(calendar.tz), " ".join(sorted(aliases))]
    return [*head, dated(weeks), dated(odd_days), dated(timeline)]


def write(name: str, rows: Iterable[list[str]]) -> bytes:
    text = "".join("\t".join(row) + "\n" for row in sorted(rows)).encode()
    (DATA / name).write_bytes(text)
    return text


def notices() -> str:
    parts = ["The files holidays.tsv and exchanges.tsv are derived from these packages."]
    for package in ("holidays", "exchange_calendars"):
        found = metadata.distribution(package)
        parts += [
            f"{'=' * 20} {package} {found.version} {'=' * 20}",
            found.read_text("licenses/LICENSE") or "",
        ]
    return "\n\n".join(part.strip("\n") for part in parts) + "\n"


def main() -> None:
    warnings.simplefilter("ignore")
    countries = holidays.list_supported_countries(include_aliases=False)
    data = write("holidays.tsv", (row for code in countries for row in country_rows(code)))
    aliases = exchange_calendars.names_to_aliases()
    data += write("exchanges.tsv", (exchange_row(code, names) for code, names in aliases.items()))
    sources = ", ".join(
        f"{name} {metadata.version(name)}" for name in ("holidays", "exchange_calendars")
    )
    (DATA / "version.txt").write_text(f"{sources}, data {crc32(data):08x}\n")
    (DATA / "NOTICE").write_text(notices())


if __name__ == "__main__":
    main()
