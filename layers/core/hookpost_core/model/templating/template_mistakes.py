"""Refusing text that was meant as a placeholder, but would be sent as it is written.

Other braces are ordinary text, because a string may hold JSON or GraphQL around a placeholder.
"""

import re

from hookpost_core.model.refusals import Invalid
from hookpost_core.model.templating import placeholders

# Stands for a sound placeholder while the text around it is looked at.
_SOUND = "\0"
_TWO_BRACES = (
    "Give a placeholder two braces on each side, like {{ data.total }}. "
    "To send braces around its value, set them apart: { {{ data.total }} }."
)
_CURES = {
    re.compile(rf"\{{{_SOUND}"): _TWO_BRACES,
    re.compile(r"\{\{"): (
        "A placeholder is not closed. Write it like {{ data.total }}. It cannot hold a brace."
    ),
    re.compile(r"\{%-?\s|\{%[^{}]*%\}|<%[^<]*%>"): (
        "A template has no conditions or loops. Write a value like {{ data.total }}, "
        'or like {{ data.note | default: "none" }} if it may be missing.'
    ),
}
# A key may hold spaces, so these would be read as the end of a path.
_WITHOUT_A_BAR = re.compile(r"(?:^|:)\s*data\.[^\s|]+ (?:truncate\b|default\s*:|escape\s*$)")
_GRAPHQL = re.compile(r"\s*(?:query|mutation|subscription)\b")
_IN_ONE_BRACE = re.compile(
    r"\{\s*(?:(?:\$|event|payload)?\.)?(id|type|timestamp|data(?:\.[\w-]+)*)\s*(?:[}|\[]|$)"
)


def refuse(text: str) -> None:
    """`text` is one string of a new template."""
    if any(map(_WITHOUT_A_BAR.search, placeholders.PATTERN.findall(text))):
        raise _invalid(
            text, 'Put a | before each modifier, like {{ data.note | default: "none" }}.'
        )
    around = placeholders.PATTERN.sub(_SOUND, text.replace(_SOUND, " "))
    for pattern, cure in _CURES.items():
        if pattern.search(around):
            raise _invalid(text, cure)
    depth = 0
    for brace in re.finditer("[{}]", around):
        at = brace.start()
        if brace[0] == "{":
            # Within a query or other braces, a lone name is how GraphQL asks for a field.
            named = _IN_ONE_BRACE.match(around, at)
            graphql = depth or _GRAPHQL.match(around)
            if named and (not graphql or "." in named[1] or around.endswith("$", 0, at)):
                path = "data.lines.0.id" if named[0].endswith("[") else named[1][:60]
                raise _invalid(text, f"Write its placeholder as {{{{ {path} }}}}.")
            depth += 1
        elif depth:
            depth -= 1
        elif around.endswith((_SOUND, "}"), 0, at):
            raise _invalid(text, _TWO_BRACES)


def _invalid(text: str, cure: str) -> Invalid:
    return Invalid(placeholders.FIELD, f"has a malformed placeholder in {text[:60]!r}. {cure}")
