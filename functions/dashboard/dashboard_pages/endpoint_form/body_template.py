"""The body template input of the endpoint form, and the ready-made "starters" that can fill it."""

import json
from collections.abc import Mapping

import msgspec
from msgspec import Raw

from hookpost_core.model.event import events
from hookpost_core.model.json_text import raw_json
from hookpost_core.model.refusals import Invalid

# When a starter replaces a template that the visitor typed, that template is kept in a hidden input
# so that it can be put back. The names of those inputs are this prefix and a number.
_REPLACED_PREFIX = "replacedTemplate."
UNDO = "undo"
# An event's data could be too long for a chat message, or could mention a whole channel, so the
# starters truncate it and disarm mentions. Slack advises at most 4,000 characters, and escaping
# turns one character into up to five, hence 700. Discord accepts 4,096 characters in a description.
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
    """Return the hidden inputs that hold replaced templates. Undo puts the first of them back."""
    return {name: text for name, text in typed.items() if name.startswith(_REPLACED_PREFIX)}


def after_pressing(button: str, typed: Mapping[str, str]) -> Mapping[str, str]:
    """Return the form's inputs after a starter's button, or `UNDO`, has been pressed.

    A template that the visitor typed is never lost: it moves into a hidden input. Any other button
    leaves the inputs unchanged.
    """
    current, earlier = typed["bodyTemplate"], list(replaced(typed).values())
    custom = [] if current.strip() in ("", *map(_starter, STARTERS)) else [current]
    if button in STARTERS:
        shown, kept = _starter(button), custom + earlier
    elif button == UNDO and earlier:
        shown, kept = earlier[0], earlier[1:] + custom
    else:
        return typed
    others = {name: text for name, text in typed.items() if not name.startswith(_REPLACED_PREFIX)}
    hidden = {f"{_REPLACED_PREFIX}{number}": text for number, text in enumerate(kept)}
    return others | hidden | {"bodyTemplate": shown}


def _starter(name: str) -> str:
    return json.dumps(STARTERS[name], indent=2)


def as_typed(template: str | None) -> str:
    """Return a saved template as the text for its input, indented for reading."""
    if template is None:
        return ""
    indented = raw_json.respaced(template.encode()).decode()
    # Indenting a deeply nested template can multiply its size. Such a template stays compact.
    return indented if len(indented) < 4 * len(template) + 1000 else template


def as_json(typed: str) -> Raw:
    """Parse the input's text into compact JSON, or into null if the input is empty.

    White space between values is removed, so that a browser's line endings do not count as a
    change.
    """
    text = typed.strip().encode() or b"null"
    if raw_json.deeper_than(text, events.MAX_DEPTH):
        raise Invalid("bodyTemplate", f"is nested deeper than {events.MAX_DEPTH} levels.")
    try:
        return Raw(raw_json.respaced(raw_json.decode(text, Raw), -1))
    except msgspec.DecodeError as error:
        cause = str(error).removeprefix("JSON is malformed: ")
        message = (
            f'is not JSON: {cause}. Put each placeholder in quotes, like "{{{{ data.total }}}}".'
        )
        raise Invalid("bodyTemplate", message) from None
