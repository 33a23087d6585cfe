#!/usr/bin/env python3
"""Makes the built-in calendars in crates/sexton-time/data, whose README.md gives their format.

python3 -m venv /tmp/calendars
/tmp/calendars/bin/pip install -r scripts/calendars/requirements.txt
/tmp/calendars/bin/python scripts/calendars/make_data.py [FILE]

With FILE, it leaves the sources alone, and writes a file for `sexton calendars update`.
"""

from __future__ import annotations

import argparse
import re
import unicodedata
import warnings
from base64 import b64encode
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime, timedelta
from importlib import metadata, resources
from pathlib import Path
from typing import Any
from zlib import crc32

import exchange_calendars
import holidays
import pandas as pd
import pycountry
import tzdata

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

# name: what it is, its code in the holidays package, and other words that people search for.
SETTLEMENT = {
    "anbima": ("ANBIMA", "BVMF", "Brazil Brazilian banks Selic settlement"),
    "fedwire": ("Fedwire", "XFED", "Federal Reserve FedACH ACH US banks USD dollar settlement"),
    "sifma": ("SIFMA", "XSIF", "US bonds Treasury Treasuries settlement"),
    "target2": ("TARGET2", "XECB", "T2 ECB SEPA euro eurozone settlement"),
}
# The exchange closes on these days, and Brazil's banks do not.
NOT_ANBIMA = {"Christmas Eve", "Last Business Day of the Year"}

# What a country, or its holidays, are also called. Its three-letter code is added.
OTHER_NAMES_TABLE = """
    AE:Emirati,UAE,Dubai AF:Afghan AL:Albanian AM:Armenian AO:Angolan AR:Argentine,Argentinian
    AT:Austrian,Österreich AU:Australian AZ:Azerbaijani BA:Bosnian BD:Bangladeshi BE:Belgian
    BG:Bulgarian BH:Bahraini BO:Bolivian BR:Brazilian,Brasil BY:Belarusian CA:Canadian
    CD:Congolese,DRC CH:Swiss,Schweiz,Suisse CI:Ivorian,Ivory,Coast CL:Chilean CM:Cameroonian
    CN:Chinese,PRC CO:Colombian CR:Rican CU:Cuban CY:Cypriot CZ:Czech,Republic DE:German,Deutschland
    DK:Danish,Danmark DZ:Algerian EC:Ecuadorian EE:Estonian,Eesti EG:Egyptian ES:Spanish,España
    ET:Ethiopian FI:Finnish,Suomi FR:French GB:British,UK,Great,Britain GE:Georgian GH:Ghanaian
    GR:Greek GT:Guatemalan HN:Honduran HR:Croatian HU:Hungarian ID:Indonesian IE:Irish IL:Israeli
    IN:Indian IQ:Iraqi IR:Iranian IS:Icelandic IT:Italian,Italia JM:Jamaican JO:Jordanian
    JP:Japanese KE:Kenyan KH:Cambodian KR:Korean KW:Kuwaiti KZ:Kazakh LB:Lebanese LK:Lankan
    LT:Lithuanian LU:Luxembourgish LV:Latvian MA:Moroccan MC:Monegasque MD:Moldovan
    ME:Montenegrin MK:Macedonian MM:Burmese,Burma MN:Mongolian MO:Macau MT:Maltese MU:Mauritian
    MX:Mexican MY:Malaysian NG:Nigerian NL:Dutch,Holland,Nederland NO:Norwegian,Norge
    NP:Nepali,Nepalese NZ:Aotearoa OM:Omani PA:Panamanian PE:Peruvian PH:Filipino PK:Pakistani
    PL:Polish,Polska PT:Portuguese PY:Paraguayan QA:Qatari RO:Romanian RS:Serbian RU:Russia
    SA:Arabian,KSA SE:Swedish,Sverige SG:Singaporean SI:Slovenian,Slovene SK:Slovak SN:Senegalese
    TH:Thai TN:Tunisian TR:Turkish,Turkey TW:Taiwanese TZ:Tanzanian UA:Ukrainian UG:Ugandan
    US:American,America,federal UY:Uruguayan UZ:Uzbek VE:Venezuelan VN:Vietnamese ZA:African
    ZM:Zambian ZW:Zimbabwean GB-ENG:English GB-SCT:Scottish GB-WLS:Welsh DE-BY:Bavaria,Bavarian
"""
OTHER_NAMES = dict(entry.split(":") for entry in OTHER_NAMES_TABLE.split())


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


def other_names(code: str) -> str:
    known = pycountry.countries.get(alpha_2=code)
    names = [known.alpha_3] if known else []
    return " ".join([*names, *OTHER_NAMES.get(code, "").split(",")]).strip()


def country_rows(code: str) -> Iterator[list[str]]:
    source = holidays.country_holidays(code)
    years = known_years(code, source.start_year, source.end_year)
    span = [f"{years[0]}-01-01", f"{years[-1]}-12-31"]
    place, national = place_name(code, source), public_holidays(code, None, years)
    yield [slug(code), place, *span, "", dated(national), other_names(code)]
    aliases = source.get_subdivision_aliases()
    for subdivision in source.subdivisions:
        own = public_holidays(code, subdivision, years)
        differs = {day: name for day, name in own.items() if national.get(day) != name}
        differs |= {day: "" for day in national if day not in own}
        iso = pycountry.subdivisions.get(code=f"{code}-{subdivision}")
        names = [name for name in aliases.get(subdivision, []) if not name.isupper()]
        name = names[0] if names else iso.name.split(" [")[0] if iso else subdivision
        head = [slug(f"{code}_{subdivision}"), f"{name}, {place}", *span, slug(code)]
        yield [*head, dated(differs), other_names(f"{code}-{subdivision}")]


def settlement_row(name: str) -> list[str]:
    title, code, words = SETTLEMENT[name]
    years = range(FIRST_YEAR, LAST_YEAR + 1)
    found = holidays.financial_holidays(code, years=years, language="en_US")
    left_out = NOT_ANBIMA if name == "anbima" else set()
    names = {day: [n for n in found.get_list(day) if n not in left_out] for day in found}
    days = {day: "; ".join(on) for day, on in names.items() if on and day.year in years}
    return [name, title, f"{FIRST_YEAR}-01-01", f"{LAST_YEAR}-12-31", "", dated(days), words]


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


def zone_rows() -> Iterator[list[str]]:
    package = resources.files(tzdata)
    for name in package.joinpath("zones").read_text().split():
        yield [name, b64encode(package.joinpath("zoneinfo", name).read_bytes()).decode()]


def table(rows: Iterable[list[str]]) -> str:
    return "".join("\t".join(row) + "\n" for row in sorted(rows))


def update_file(tables: dict[str, str], versions: dict[str, str]) -> str:
    made = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    body = f"made {made}\n" + "".join(f"[{n} {versions[n]}]\n{rows}" for n, rows in tables.items())
    return f"sexton calendar data 1 {crc32(body.encode()):08x}\n{body}"


def notices() -> str:
    parts = ["The tables of holidays, settlement and exchanges are derived from these packages."]
    for package in ("holidays", "exchange_calendars"):
        found = metadata.distribution(package)
        parts += [
            f"{'=' * 20} {package} {found.version} {'=' * 20}",
            found.read_text("licenses/LICENSE") or "",
        ]
    return "\n\n".join(part.strip("\n") for part in parts) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description="Makes Sexton's calendar data.")
    parser.add_argument("file", nargs="?", type=Path, help="write a file for `calendars update`")
    file = parser.parse_args().file
    warnings.simplefilter("ignore")
    countries = holidays.list_supported_countries(include_aliases=False)
    aliases = exchange_calendars.names_to_aliases()
    tables = {
        "holidays": table(row for code in countries for row in country_rows(code)),
        "settlement": table(settlement_row(name) for name in SETTLEMENT),
        "exchanges": table(exchange_row(code, names) for code, names in aliases.items()),
    }
    days, sessions = metadata.version("holidays"), metadata.version("exchange_calendars")
    if file:
        tables["zones"] = table(zone_rows())
        versions = {"holidays": days, "settlement": days, "exchanges": sessions}
        file.write_bytes(update_file(tables, versions | {"zones": tzdata.IANA_VERSION}).encode())
        return
    for name, rows in tables.items():
        (DATA / f"{name}.tsv").write_bytes(rows.encode())
    checksum = crc32("".join(tables.values()).encode())
    sources = f"holidays {days}, exchange_calendars {sessions}, data {checksum:08x}\n"
    (DATA / "version.txt").write_text(sources)
    (DATA / "NOTICE").write_text(notices())


if __name__ == "__main__":
    main()
