"""Writing the emails that say that an endpoint is failing or has been disabled, as text and HTML.

A tenant can have these emails sent to any address, in the name of the company that runs Hookpost.
So that they cannot be used for spam or phishing, they contain no text that a tenant has chosen: no
URL, host name or description, and only the kind of an error.
"""

from collections.abc import Mapping, Sequence
from html import escape

from msgspec import Struct

from hookpost_core.model.endpoint.endpoints import Notice, NoticeKind
from hookpost_core.model.ids import EndpointId, TenantId
from hookpost_core.model.mail.brands import Brand
from hookpost_core.model.times import Millis, period, readable

# Counting an endpoint's deliveries means reading them all, so the count for an email stops here.
# The email then says "more than" this number.
MOST_COUNTED = 10_000

_BUTTON_STYLE = "padding:10px 16px;border-radius:6px;text-decoration:none"
_STATES = {
    NoticeKind.FAILING: "Failing",
    NoticeKind.DISABLED: "Disabled",
    NoticeKind.LOCKED: "Disabled by us. Please get in touch.",
}


class Email(Struct, frozen=True):
    subject: str
    text: str
    html: str


class EndpointNotice(Struct, frozen=True):
    """News about one endpoint, with the URL of the page that the email's button opens for it."""

    tenant: TenantId
    endpoint: EndpointId
    link: str
    notice: Notice


class Backlog(Struct, frozen=True, kw_only=True):
    """How many of an endpoint's deliveries have not arrived."""

    exhausted: int  # those that have used up their retries
    waiting: int  # those that wait for a retry, or are held until the endpoint is enabled
    expiry: Millis | None  # when the held and exhausted deliveries start to expire


class _Block(Struct, frozen=True):
    """One part of an email, in both of its formats."""

    text: str
    html: str


def about_one(
    report: EndpointNotice, backlog: Backlog, brand: Brand, disable_after: Millis
) -> Email:
    """Write the email about one endpoint.

    `disable_after` is how long an endpoint may keep failing before it is disabled.
    """
    if report.notice.kind is NoticeKind.FAILING:
        subject = f"Webhooks to your endpoint {report.endpoint} are failing"
        lead = (
            "Our webhooks to your endpoint keep failing. If that goes on for "
            f"{period(disable_after)} in all, we will disable it."
        )
        advice = (
            "Once it works again, press Recover to get the deliveries that used up their retries."
        )
    elif report.notice.kind is NoticeKind.LOCKED:
        subject = f"We have disabled your webhook endpoint {report.endpoint}"
        lead = "We have stopped sending webhooks to your endpoint. New events are held for you."
        advice = "Only we can enable it again, so please get in touch."
    else:
        subject = f"Your webhook endpoint {report.endpoint} has been disabled"
        lead = (
            f"Our webhooks to your endpoint failed for {period(disable_after)}, "
            "so we have disabled it. New events are held for you."
        )
        advice = "Once it works again, press Re-enable to get every event that you missed."
    if backlog.expiry is not None:
        advice += f" Deliveries start to expire on {readable(backlog.expiry)}."
    counts = {"Waiting to be recovered": _delivery_count(backlog.exhausted)}
    counts |= {"Still to be sent": _delivery_count(backlog.waiting)} if backlog.waiting else {}
    blocks = [
        _paragraph(lead),
        _table(_facts(report) | counts),
        _paragraph(advice),
        _link(report, brand),
    ]
    return _email(brand, subject, blocks)


def about_several(reports: Sequence[EndpointNotice], brand: Brand, disable_after: Millis) -> Email:
    """Write one email that covers several endpoints."""
    lead = (
        "Our webhooks do not reach these endpoints. One that has failed for "
        f"{period(disable_after)} is disabled, and its events are held for you. Once it works "
        "again, press Recover or Re-enable to get what it missed."
    )
    blocks = [_paragraph(lead)]
    for report in reports:
        state = _STATES[report.notice.kind]
        blocks += [_table(_facts(report) | {"State": state}), _link(report, brand)]
    return _email(brand, "Webhooks to several of your endpoints are failing", blocks)


def _facts(report: EndpointNotice) -> dict[str, str]:
    """Return the rows of the table that describes an endpoint, by their captions."""
    facts: dict[str, str] = {"Account": report.tenant, "Endpoint": report.endpoint}
    if report.notice.kind is not NoticeKind.LOCKED:
        facts["Failing since"] = readable(report.notice.failing_since)
        facts["Last error"] = error_kind(report.notice.last_error)
    return facts


def error_kind(last_error: str) -> str:
    """Return an error without the detail in parentheses, where a tenant could put its own words."""
    return last_error.partition(" (")[0]


def _delivery_count(count: int) -> str:
    if count > MOST_COUNTED:
        return f"more than {MOST_COUNTED:,} deliveries"
    return "1 delivery" if count == 1 else f"{count:,} deliveries"


def _paragraph(text: str) -> _Block:
    return _Block(text, f"<p>{escape(text)}</p>")


def _table(facts: Mapping[str, str]) -> _Block:
    rows = "".join(
        f'<tr><td style="padding:4px 16px 4px 0;color:#596273;vertical-align:top">{name}</td>'
        f'<td style="padding:4px 0;word-break:break-word">{escape(value)}</td></tr>'
        for name, value in facts.items()
    )
    lines = "\n".join(f"{name}: {value}" for name, value in facts.items())
    return _Block(lines, f'<table role="presentation">{rows}</table>')


def _link(report: EndpointNotice, brand: Brand) -> _Block:
    disabled = report.notice.kind is NoticeKind.DISABLED
    action = "Re-enable the endpoint" if disabled else "See the endpoint"
    style = f"background:{brand.color};color:{brand.text_color};{_BUTTON_STYLE}"
    button = f'<a href="{escape(report.link)}" style="{style}">{action}</a>'
    return _Block(f"{action}: {report.link}", f'<p style="margin:24px 0">{button}</p>')


def _email(brand: Brand, subject: str, blocks: Sequence[_Block]) -> Email:
    html = (
        '<!doctype html><html lang="en"><body style="font:15px/1.5 system-ui,sans-serif;'
        'color:#171b24;max-width:600px;margin:0 auto;padding:24px">'
        f"{''.join(block.html for block in blocks)}"
        f'<p style="color:#596273">{escape(brand.name)}</p></body></html>'
    )
    text = "\n\n".join([*(block.text for block in blocks), brand.name])
    return Email(f"[{brand.name}] {subject}", f"{text}\n", html)
