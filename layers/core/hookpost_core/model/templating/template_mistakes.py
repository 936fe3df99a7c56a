"""Refusing text in a body template that is meant as a placeholder but would not be filled in.

Examples are `{data.total}`, `{{{ data.total }}}` and `{% if data.paid %}`. Other braces are allowed
as ordinary text, because a string may hold JSON or GraphQL around a placeholder.
"""

import re

from hookpost_core.model.refusals import Invalid
from hookpost_core.model.templating import placeholders

# This character stands in for each well-formed placeholder while the text around it is searched.
_PLACEHOLDER_MARK = "\0"
_TWO_BRACES_ADVICE = (
    "Give a placeholder two braces on each side, like {{ data.total }}. "
    "To send braces around its value, set them apart: { {{ data.total }} }."
)

# The regular expressions here are left uncompiled. Every function imports this module, but few
# invocations need them, and compiling them on import would slow each cold start.

# Mistakes in the text around the well-formed placeholders, each with its advice: a third opening
# brace, a placeholder that is not closed, and the tags of other template languages.
_ADVICE_BY_MISTAKE = {
    rf"\{{{_PLACEHOLDER_MARK}": _TWO_BRACES_ADVICE,
    r"\{\{": (
        "A placeholder is not closed. Write it like {{ data.total }}. It cannot hold a brace."
    ),
    r"\{%-?\s|\{%[^{}]*%\}|<%[^<]*%>": (
        "A template has no conditions or loops. Write a value like {{ data.total }}, "
        'or like {{ data.note | default: "none" }} if it may be missing.'
    ),
}
# A modifier without its `|`, as in `data.note escape`. A key may hold spaces, so the modifier would
# otherwise be read as the end of the path.
_MODIFIER_WITHOUT_BAR = r"(?:^|:)\s*data\.[^\s|]+ (?:truncate\b|default\s*:|escape\s*$)"
_GRAPHQL = r"\s*(?:query|mutation|subscription)\b"
# A path after a single brace, as in `{data.total}` or `${event.id}`. The group is the path.
_PATH_IN_SINGLE_BRACES = (
    r"\{\s*(?:(?:\$|event|payload)?\.)?(id|type|timestamp|data(?:\.[\w-]+)*)\s*(?:[}|\[]|$)"
)


def refuse_mistakes(text: str) -> None:
    """Raise `Invalid` if this string of a new template seems to hold a malformed placeholder."""
    if any(re.search(_MODIFIER_WITHOUT_BAR, inner) for inner in placeholders.PATTERN.findall(text)):
        raise _invalid(
            text, 'Put a | before each modifier, like {{ data.note | default: "none" }}.'
        )
    remaining_text = placeholders.PATTERN.sub(
        _PLACEHOLDER_MARK, text.replace(_PLACEHOLDER_MARK, " ")
    )
    for pattern, cure in _ADVICE_BY_MISTAKE.items():
        if re.search(pattern, remaining_text):
            raise _invalid(text, cure)
    depth = 0
    for brace in re.finditer("[{}]", remaining_text):
        position = brace.start()
        if brace[0] == "{":
            # Within a GraphQL query or within other braces, `{ id }` may be GraphQL that asks for a
            # field. There it counts as a mistake only if the path has a dot, or a `$` comes before
            # the brace.
            single_braced = re.compile(_PATH_IN_SINGLE_BRACES).match(remaining_text, position)
            may_be_graphql = depth or re.match(_GRAPHQL, remaining_text)
            if single_braced and (
                not may_be_graphql
                or "." in single_braced[1]
                or remaining_text.endswith("$", 0, position)
            ):
                path = (
                    "data.lines.0.id" if single_braced[0].endswith("[") else single_braced[1][:60]
                )
                raise _invalid(text, f"Write its placeholder as {{{{ {path} }}}}.")
            depth += 1
        elif depth:
            depth -= 1
        elif remaining_text.endswith((_PLACEHOLDER_MARK, "}"), 0, position):
            # This brace closes nothing, and follows a placeholder or another closing brace, as in
            # `{{ data.total }}}` or `data.total }}`.
            raise _invalid(text, _TWO_BRACES_ADVICE)


def _invalid(text: str, cure: str) -> Invalid:
    return Invalid(placeholders.FIELD, f"has a malformed placeholder in {text[:60]!r}. {cure}")
