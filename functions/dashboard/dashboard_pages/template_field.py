"""The body template in the endpoint form: its text, and the ones to start from."""

import json
from collections.abc import Mapping

import msgspec
from msgspec import Raw

from hookpost_core.model import events, raw_json
from hookpost_core.model.refusals import Invalid

# The hidden input that keeps a typed template once a starter has replaced it, and the button that
# puts it back.
REPLACED, UNDO = "replacedTemplate", "undo"
# They hold no data: that could be longer than a message may be, or mention a whole channel.
STARTERS = {
    "Slack": {"text": "*{{ type }}* at {{ timestamp }}\nEvent `{{ id }}`"},
    "Discord": {
        "embeds": [
            {
                "title": "{{ type }}",
                "description": "Event `{{ id }}`",
                "timestamp": "{{ timestamp }}",
            }
        ],
        "allowed_mentions": {"parse": []},
    },
}


def after_pressing(button: str, typed: Mapping[str, str]) -> dict[str, str]:
    """The inputs that change when a starter, or `UNDO`, is pressed. What was typed is kept."""
    current, kept = typed["bodyTemplate"], typed.get(REPLACED, "")
    if current.strip() not in ("", *map(_starter, STARTERS)):
        kept = current
    if button == UNDO:
        restored = typed.get(REPLACED, "")
        return {"bodyTemplate": restored, REPLACED: "" if kept == restored else kept}
    return {"bodyTemplate": _starter(button), REPLACED: kept} if button in STARTERS else {}


def _starter(name: str) -> str:
    return json.dumps(STARTERS[name], indent=2)


def as_typed(template: str | None) -> str:
    if template is None:
        return ""
    indented = raw_json.respaced(template.encode()).decode()
    # Deep nesting makes the indents many times the size of the template.
    return indented if len(indented) < 4 * len(template) + 1000 else template


def as_json(typed: str) -> Raw:
    """Compact, so that a browser's line ends are no change."""
    text = typed.strip().encode() or b"null"
    if raw_json.deeper_than(text, events.MAX_DEPTH):
        raise Invalid("bodyTemplate", f"is nested deeper than {events.MAX_DEPTH} levels.")
    try:
        return Raw(raw_json.respaced(raw_json.decode(text, Raw), -1))
    except msgspec.DecodeError as error:
        cause = str(error).removeprefix("JSON is malformed: ")
        cure = f'is not JSON: {cause}. Put each placeholder in quotes, like "{{{{ data.total }}}}".'
        raise Invalid("bodyTemplate", cure) from None
