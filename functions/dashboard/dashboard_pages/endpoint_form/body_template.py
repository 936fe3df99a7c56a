"""The body template in the endpoint form: its text, and the ones to start from."""

import json
from collections.abc import Mapping

import msgspec
from msgspec import Raw

from hookpost_core.model.event import events
from hookpost_core.model.json_text import raw_json
from hookpost_core.model.refusals import Invalid

# Typed templates that a starter has replaced are kept in hidden inputs, named so and numbered.
_REPLACED = "replacedTemplate."
UNDO = "undo"
# Data could be longer than a message may be, or mention a whole channel. Slack advises at most
# 4,000 characters, and escaping turns one into up to five. Discord takes 4,096 in a description.
STARTERS = {
    "Slack": {
        "text": "*{{ type }}* at {{ timestamp }}\nEvent `{{ id }}`\n"
        "```{{ data | truncate: 700 | escape }}```"
    },
    "Discord": {
        "embeds": [
            {
                "title": "{{ type }}",
                "description": "Event `{{ id }}`\n```\n{{ data | truncate: 2000 }}\n```",
                "timestamp": "{{ timestamp }}",
            }
        ],
        "allowed_mentions": {"parse": []},
    },
}


def replaced(typed: Mapping[str, str]) -> dict[str, str]:
    """The hidden inputs with the templates that can be put back, the next one first."""
    return {name: text for name, text in typed.items() if name.startswith(_REPLACED)}


def after_pressing(button: str, typed: Mapping[str, str]) -> Mapping[str, str]:
    """The form's inputs once a starter, or `UNDO`, has been pressed. No typed template is lost."""
    current, earlier = typed["bodyTemplate"], list(replaced(typed).values())
    own = [] if current.strip() in ("", *map(_starter, STARTERS)) else [current]
    if button in STARTERS:
        shown, kept = _starter(button), own + earlier
    elif button == UNDO and earlier:
        shown, kept = earlier[0], earlier[1:] + own
    else:
        return typed
    others = {name: text for name, text in typed.items() if not name.startswith(_REPLACED)}
    hidden = {f"{_REPLACED}{number}": text for number, text in enumerate(kept)}
    return others | hidden | {"bodyTemplate": shown}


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
