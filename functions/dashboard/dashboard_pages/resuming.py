"""Saving a form whose session has ended, once its visitor has signed in again.

A long form carries a ticket, signed with its session's cookie, that says when and by whom it was
opened. Only a session that began later may save it, so none that the browser already held takes
over. One under the same name does so at once, and any other only if the visitor chooses it.
"""

import hmac
import re

from dashboard_pages import sessions
from dashboard_pages.sessions import Session
from dashboard_pages.visits import Visit
from hookpost_core.model import ids
from hookpost_core.runtime import clock

_TICKET = re.compile(
    r"(?P<text>(?P<opened_at>[0-9]{1,13})\.(?P<name>\w+))\.(?P<signature>\w+)", re.A
)


def ticket(visit: Visit) -> str:
    """For a form in this visit's session. Without a session, the one that the form came with."""
    if visit.session is None:
        return visit.form.get("resume", "")
    text = f"{clock.now()}.{_name(visit.session)}"
    return f"{text}.{_signature(visit, text)}"


def possible(visit: Visit) -> bool:
    return _sent_ticket(visit) is not None


def candidates(visit: Visit) -> list[Session]:
    """The sessions that may save this form, newest first."""
    if (sent := _sent_ticket(visit)) is None:
        return []
    return [
        session
        for session in sessions.of_same_owner(visit.request, visit.tab)
        if session.key.opened_at > int(sent["opened_at"]) and not session.key.read_only
    ]


def successor(visit: Visit) -> Session | None:
    """The session that is to save this form: the one chosen, or else one under the same name."""
    if (sent := _sent_ticket(visit)) is None:
        return None
    if chosen := visit.form.get("saveAs"):
        return next((session for session in candidates(visit) if session.tab == chosen), None)
    return next((session for session in candidates(visit) if _name(session) == sent["name"]), None)


def _name(session: Session) -> str:
    return ids.digest(session.key.name or "")[:16]


def _signature(visit: Visit, text: str) -> str:
    return hmac.digest(visit.cookie.encode(), text.encode(), "sha256").hex()


def _sent_ticket(visit: Visit) -> re.Match[str] | None:
    sent = _TICKET.fullmatch(visit.form.get("resume", ""))
    genuine = sent and hmac.compare_digest(sent["signature"], _signature(visit, sent["text"]))
    return sent if genuine and visit.cookie else None
