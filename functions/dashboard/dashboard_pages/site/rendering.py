"""Templates and assets, and the ways in which templates show values."""

import shlex
import zlib
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from urllib.parse import quote

import jinja2
from markupsafe import Markup, escape

from dashboard_pages.endpoint_form import filter_rows
from dashboard_pages.sections import change_descriptions
from hookpost_core.model import times
from hookpost_core.model.delivery.deliveries import Delivery
from hookpost_core.model.endpoint.endpoints import Endpoint
from hookpost_core.model.json_text import raw_json
from hookpost_core.model.mail.brands import Brand
from hookpost_core.model.times import DAY, HOUR, MINUTE, SECOND, Millis
from hookpost_core.runtime import clock
from hookpost_core.runtime.settings import settings

_PACKAGE_FOLDER = Path(__file__).parent.parent

_FILES = {
    path.name: path.read_text(encoding="utf-8") for path in (_PACKAGE_FOLDER / "assets").iterdir()
}
# Escaping can make a body five times as long, and Lambda's reply stops at 6 MB.
SHOWN_BODY_BYTES = 200_000
# Counting reads what it counts, so a page stops here and says "1,000+".
MOST_COUNTED = 1000
IDLE_REFRESH_SECONDS = 5


def assets() -> dict[str, str]:
    return _FILES | {"brand.css": _colors(Brand(settings().brand, settings().brand_color))}


@cache
def _colors(brand: Brand) -> str:
    light, dark = (
        f":root {{ --accent: {colors.color}; --on-accent: {colors.text_color}; }}"
        for colors in (brand, brand.for_dark_pages())
    )
    return f"{light}\n@media (prefers-color-scheme: dark) {{ {dark} }}"


def tenant_path(tenant: str) -> str:
    return f"/dashboard/tenants/{quote(tenant)}"


def endpoint_path(endpoint: Endpoint) -> str:
    return f"{tenant_path(endpoint.tenant)}/endpoints/{endpoint.id}"


def event_path(tenant: str, event: str) -> str:
    return f"{tenant_path(tenant)}/events/{event}"


def delivery_path(delivery: Delivery) -> str:
    return f"{tenant_path(delivery.tenant)}/endpoints/{delivery.endpoint}/deliveries/{delivery.id}"


def refresh_seconds(deliveries: Iterable[Delivery] = (), endpoint: Endpoint | None = None) -> int:
    """How soon a page that shows these should look again."""
    waits = [(d.due_at - clock.now()) // SECOND for d in deliveries if d.due_at is not None]
    if endpoint and endpoint.job and endpoint.job.running:
        waits.append(0)
    return max(min([IDLE_REFRESH_SECONDS, *waits]), 1)


def _asset(name: str) -> str:
    return f"/dashboard/assets/{name}?v={zlib.crc32(assets()[name].encode()):x}"


def _logo() -> str:
    """Our own icon goes only with our own name."""
    ours = _asset("icon.svg") if settings().brand == "Hookpost" else ""
    return settings().brand_logo_url or ours


def _capped(count: int) -> str:
    return f"{MOST_COUNTED:,}+" if count > MOST_COUNTED else f"{count:,}"


def _deliveries(count: int, kind: str) -> str:
    return f"{_capped(count)} {kind} {'delivery' if count == 1 else 'deliveries'}"


def _typed_minute(instant: Millis) -> str:
    """As a `datetime-local` input takes it."""
    return times.rfc3339(instant)[:16]


def _moment(instant: Millis) -> Markup:
    moment = times.to_datetime(instant)
    year = "" if moment.year == times.to_datetime(clock.now()).year else f" {moment.year}"
    shown = f"{moment.day} {moment:%b}{year}, {moment:%H:%M:%S}"
    return Markup('<time datetime="{0}" title="{0}">{1}</time>').format(
        times.rfc3339(instant), shown
    )


def _relative(instant: Millis) -> str:
    distance = abs(instant - clock.now())
    for unit, word, least in ((DAY, "days", 2), (HOUR, "h", 2), (MINUTE, "min", 1)):
        if distance >= least * unit:
            amount = f"{round(distance / unit)} {word}"
            return f"{amount} ago" if instant < clock.now() else f"in {amount}"
    return "just now" if instant <= clock.now() else "within a minute"


def _verbatim(data: bytes) -> Markup:
    """Browsers would turn a bare carriage return into a line feed."""
    return escape(data[:SHOWN_BODY_BYTES].decode(errors="ignore")).replace("\r", Markup("&#13;"))


def _percent(share: float) -> str:
    """Never rounds a failure away."""
    return f"{min(round(share * 100, 1), 100 if share == 1 else 99.9):g}%"


def _short(count: int) -> str:
    for size, letter in ((1_000_000, "M"), (1000, "k")):
        if count >= size:
            return f"{count / size:.{count < 10 * size:d}f}{letter}"
    return str(count)


_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(_PACKAGE_FOLDER / "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(
    moment=_moment,
    rfc3339=times.rfc3339,
    relative=_relative,
    verbatim=_verbatim,
    percent=_percent,
    short=_short,
    indented=raw_json.respaced,
    shell_word=shlex.quote,
    duration=times.duration,
    period=times.period,
    weekday=lambda instant: f"{times.to_datetime(instant):%a}",
    number="{:,}".format,
    capped=_capped,
    deliveries=_deliveries,
    typed_minute=_typed_minute,
    filter_in_words=filter_rows.in_words,
)
_templates.globals.update(
    asset=_asset,
    logo=_logo,
    change_words=change_descriptions,
    settings=settings,
    SHOWN_BODY_BYTES=SHOWN_BODY_BYTES,
)


def render(template: str, own: Callable[[str], str], **context: object) -> str:
    """`own` puts the visitor's tab into a path."""
    defaults = {
        "tenant": None,
        "has_catalogue": False,
        "unknown_tenant": False,
        "refresh": None,
        "refresh_from": None,
        "goes_on_at": None,
        "now": clock.now(),
        "home": own("/dashboard"),
        "tenant_path": lambda tenant: own(tenant_path(tenant)),
        "endpoint_path": lambda endpoint: own(endpoint_path(endpoint)),
        "event_path": lambda tenant, event: own(event_path(tenant, event)),
        "delivery_path": lambda delivery: own(delivery_path(delivery)),
    }
    return _templates.get_template(f"{template}.html").render(defaults | context)
