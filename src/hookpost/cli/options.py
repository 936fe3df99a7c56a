"""The options that several commands take, and the parsers of their values."""

import json
import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from hookpost.cli.output import Failure
from hookpost_core.model.refusals import Refusal
from hookpost_core.model.request import urls

# How many API calls a command makes at the same time. The number is small enough for the low Lambda
# concurrency quota of a new AWS account.
CONCURRENT_CALLS = 5

_SECONDS_PER_UNIT = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
_LOOPBACK = re.compile(
    r"(([\w-]+\.)*localhost\.?|127(\.\d+){3}|\[::1\])(:\d*)?([/?#]|$)", re.IGNORECASE
)
_TIME_HELP = "an RFC 3339 time, or so long ago: 90m, 12h, 3d."


def parse_seconds(argument: str | int) -> int:
    """Parse a length of time such as `90s`, `30m`, `12h` or `3d`. A bare number is seconds."""
    if not (match := re.fullmatch(r"(\d{1,8}) ?([smhd]?)", str(argument).strip().lower())):
        raise typer.BadParameter("Give a length of time, like 90s, 30m, 12h or 3d.")
    return int(match[1]) * _SECONDS_PER_UNIT[match[2] or "s"]


def _absolute_time(argument: str | None) -> str | None:
    """Turn an age such as `3h` into the time that long ago. Other values are left to the API."""
    if argument is None or not re.fullmatch(r"\d{1,4} ?[smhd]", argument.strip().lower()):
        return argument
    return (datetime.now(UTC) - timedelta(seconds=parse_seconds(argument))).isoformat()


def split_names(argument: str | None) -> list[str]:
    """Split a list of names at white space, commas, semicolons and bars."""
    return re.findall(r"[^\s,;|]+", argument or "")


def split_channels(argument: str | None) -> list[str]:
    """Split a list of channels at white space and commas. A channel may contain `;` or `|`."""
    return re.findall(r"[^\s,]+", argument or "")


def parse_filter(argument: str | None) -> Any:
    """Parse the value of `--filter`. An empty value or `null` means no filter."""
    return json_or_file("--filter", argument or "")


def json_or_file(option: str, argument: str) -> Any:
    """Parse an option's value as JSON. An empty value means null.

    `@name` reads the JSON from that file, which keeps a secret out of the shell's history.
    """
    try:
        text = (
            Path(argument[1:]).read_text("utf-8-sig")
            if argument.startswith("@")
            else argument or "null"
        )
        return json.loads(text, parse_float=Decimal, parse_constant=_reject_constant)
    except OSError as error:
        raise typer.BadParameter(
            f"{option} cannot read {argument[1:]}: {error.strerror}."
        ) from None
    except (ValueError, RecursionError) as error:
        raise typer.BadParameter(f"{option} is not JSON: {error}") from None


def _reject_constant(word: str) -> None:
    raise ValueError(f"it holds {word}. Write null or a string.")


def parse_metadata(argument: list[str] | None) -> dict[str, str]:
    pairs = [pair.partition("=") for pair in argument or () if pair]
    if not all(equals for _, equals, _ in pairs):
        raise typer.BadParameter("--metadata takes NAME=TEXT.")
    return {name: text for name, _, text in pairs}


def receiver_url(argument: str) -> str:
    """Return the checked URL of a receiver, with a short local address written out.

    `3000/hooks` and `shop.localhost:3000` become http URLs. The address of any host that is not
    loopback must include its scheme.
    """
    url = re.sub(r"^:?(\d+)([/?]|$)", r"localhost:\1\2", argument.strip())
    if _LOOPBACK.match(url):
        url = f"http://{url}"
    try:
        return urls.checked(url, allow_http=True, allowed=None)
    except Refusal as refusal:
        raise Failure(f"The {refusal.detail}") from None


AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
Insecure = Annotated[
    bool,
    typer.Option("--insecure", help="Accept any certificate of the receiver, even self-signed."),
]
Tenant = Annotated[str, typer.Option("--tenant", "-t", help="The tenant's id.")]
EndpointOption = Annotated[str, typer.Option("--endpoint", "-e", help="The endpoint's id.")]
Events = Annotated[str | None, typer.Option(metavar="A,B.*", help="Event types. Without it, all.")]
Since = Annotated[
    str | None, typer.Option(callback=_absolute_time, help=f"Events from {_TIME_HELP}")
]
Until = Annotated[
    str | None, typer.Option(callback=_absolute_time, help=f"Events up to {_TIME_HELP}")
]
Channels = Annotated[str | None, typer.Option(metavar="A,B", help="Channels. Without it, all.")]
Filter = Annotated[str | None, typer.Option(metavar="JSON", help="An EventBridge event pattern.")]
Metadata = Annotated[
    list[str] | None, typer.Option(metavar="NAME=TEXT", help="Your own note. Repeatable.")
]
Signing = Annotated[
    Literal["hmac", "ed25519"] | None,
    typer.Option(help="Sign with a shared secret, or with a key pair."),
]
OAuth2 = Annotated[
    str | None,
    typer.Option(
        "--oauth2",
        metavar="JSON|@FILE",
        help="tokenUrl, clientId, clientSecret, scope and audience.",
    ),
]
BodyTemplate = Annotated[
    str | None, typer.Option(metavar="JSON|@FILE", help="The body to send, with placeholders.")
]
Limit = Annotated[int, typer.Option(min=0, help="How many at most. 0 is all.")]
