"""Saving a form whose session has ended, once its visitor has signed in again.

A long form carries a ticket, signed with its session's cookie, that says when and by whom it was
opened. Only a session that began later may save it. One of the same person does so at once, and
any other only if the visitor chooses it.
"""

import hmac
from typing import NamedTuple

from dashboard_pages.site import sessions
from dashboard_pages.site.sessions import Session
from dashboard_pages.site.visits import Visit
from hookpost_core.model import ids
from hookpost_core.model.times import END_OF_TIME, Millis
from hookpost_core.runtime import clock


class _Ticket(NamedTuple):
    opened_at: Millis
    actor: str  # a hash
    # A link without an actor does not say who has it. So if such a link opened the form, another
    # counts as the same person's only if it was opened after this time, when the first was over.
    unnamed_after: Millis


def ticket(visit: Visit) -> str:
    """For a form in this visit's session."""
    assert visit.session is not None
    ends_at = END_OF_TIME if visit.key.name else visit.key.expires_at or 0
    return _signed(visit, _Ticket(clock.now(), _actor(visit.session), ends_at))


def ticket_after_the_end(visit: Visit) -> str | None:
    """For a form that was refused because its session has ended. None if it has no valid ticket."""
    if (sent := _sent_ticket(visit)) is None:
        return None
    if sent.unnamed_after != END_OF_TIME:
        sent = sent._replace(unnamed_after=min(sent.unnamed_after, clock.now()))
    return _signed(visit, sent)


def candidates(visit: Visit) -> list[Session]:
    """The sessions that may save this form: the newest of each actor."""
    if (sent := _sent_ticket(visit)) is None:
        return []
    newest: dict[str, Session] = {}
    for session in sessions.of_same_owner(visit.request, visit.tab):
        if session.key.opened_at > sent.opened_at and not session.key.read_only:
            newest.setdefault(_actor(session), session)
    return list(newest.values())


def successor(visit: Visit) -> Session | None:
    """The session that is to save this form: the one chosen, or else one of the same person."""
    if (sent := _sent_ticket(visit)) is None:
        return None

    def takes_over(session: Session) -> bool:
        if "saveAs" in visit.form:
            return session.tab == visit.form["saveAs"]
        unnamed_and_later = not session.key.name and session.key.opened_at > sent.unnamed_after
        return _actor(session) == sent.actor or unnamed_and_later

    return next(filter(takes_over, candidates(visit)), None)


def _actor(session: Session) -> str:
    return ids.digest(session.key.actor)[:16]


def _signed(visit: Visit, ticket: _Ticket) -> str:
    text = ".".join(map(str, ticket))
    return f"{text}.{hmac.digest(visit.cookie.encode(), text.encode(), 'sha256').hex()}"


def _sent_ticket(visit: Visit) -> _Ticket | None:
    given = visit.form.get("resume", "")
    try:
        opened_at, actor, unnamed_after, _signature = given.split(".")
        sent = _Ticket(int(opened_at), actor, int(unnamed_after))
    except ValueError:
        return None
    genuine = hmac.compare_digest(given.encode(), _signed(visit, sent).encode())
    return sent if genuine and visit.cookie else None
