"""Saving a form whose session has ended, once its visitor has signed in again.

A long form carries a ticket, signed with its session's cookie. The ticket says when the session
ends and who it belongs to. Only a session that was opened after that time may save the form, so no
session that the browser already held takes over.
"""

import hmac
from typing import NamedTuple

from dashboard_pages import sessions
from dashboard_pages.sessions import Session
from dashboard_pages.visits import Visit
from hookpost_core.model import ids
from hookpost_core.model.times import Millis
from hookpost_core.runtime import clock

_FIELD = "resume"
_ANYONE = "anyone"


class _Ticket(NamedTuple):
    ends_at: Millis
    holder: str  # a hash of the actor's name, or `_ANYONE`


def ticket(visit: Visit) -> str:
    """The ticket for a form in this visit's session. After a fault, the one that it came with."""
    if visit.session is None:
        return visit.form.get(_FIELD, "")
    return _signed(visit, _Ticket(visit.key.expires_at or 0, _holder(visit.session)))


def renewed_ticket(visit: Visit) -> str:
    """The ticket for a form that asks its visitor to sign in again, or "" if it had no valid one.

    They may sign in under another name, say with a key in place of a link.
    """
    return _signed(visit, _Ticket(clock.now(), _ANYONE)) if _sent(visit) else ""


def successor(visit: Visit) -> Session | None:
    """The session that may save this form, if the visitor has signed in again."""
    if (sent := _sent(visit)) is None:
        return None
    for session in sessions.of_same_owner(visit.request, visit.tab):
        later = session.key.opened_at >= sent.ends_at
        if later and not session.key.read_only and sent.holder in (_ANYONE, _holder(session)):
            return session
    return None


def _holder(session: Session) -> str:
    return ids.digest(session.key.name or "")[:16]


def _signed(visit: Visit, ticket: _Ticket) -> str:
    text = f"{ticket.ends_at}.{ticket.holder}"
    return f"{text}.{_signature(visit, text)}"


def _signature(visit: Visit, text: str) -> str:
    return hmac.digest(_cookie(visit), text.encode(), "sha256").hex()


def _cookie(visit: Visit) -> bytes:
    return sessions.cookie(visit.request, visit.tab).encode()


def _sent(visit: Visit) -> _Ticket | None:
    text, _, signature = visit.form.get(_FIELD, "").rpartition(".")
    if _cookie(visit) and hmac.compare_digest(signature.encode(), _signature(visit, text).encode()):
        ends_at, _, holder = text.partition(".")
        return _Ticket(int(ends_at), holder) if ends_at.isdecimal() and len(ends_at) < 20 else None
    return None
