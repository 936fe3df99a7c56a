"""Options that several commands take."""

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

# How many calls a command makes side by side: few enough for a new account's Lambda concurrency.
AT_ONCE = 5

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
_LOOPBACK = re.compile(
    r"(([\w-]+\.)*localhost\.?|127(\.\d+){3}|\[::1\])(:\d*)?([/?#]|$)", re.IGNORECASE
)
_TIME_HELP = "an RFC 3339 time, or so long ago: 90m, 12h, 3d."


def seconds(typed: str | int) -> int:
    if not (match := re.fullmatch(r"(\d{1,8}) ?([smhd]?)", str(typed).strip().lower())):
        raise typer.BadParameter("Give a length of time, like 90s, 30m, 12h or 3d.")
    return int(match[1]) * _UNITS[match[2] or "s"]


def _time(typed: str | None) -> str | None:
    if typed is None or not re.fullmatch(r"\d{1,4} ?[smhd]", typed.strip().lower()):
        return typed
    return (datetime.now(UTC) - timedelta(seconds=seconds(typed))).isoformat()


def words(typed: str | None) -> list[str]:
    return re.findall(r"[^\s,;|]+", typed or "")


def channels(typed: str | None) -> list[str]:
    return re.findall(r"[^\s,]+", typed or "")


def filter(typed: str | None) -> Any:
    """Empty, or null, is no filter."""
    return json_or_file("--filter", typed or "")


def json_or_file(option: str, typed: str) -> Any:
    """`@name` reads a file, which keeps a secret out of the shell's history. Empty is null."""
    try:
        text = Path(typed[1:]).read_text("utf-8-sig") if typed.startswith("@") else typed or "null"
        return json.loads(text, parse_float=Decimal, parse_constant=_not_a_number)
    except OSError as error:
        raise typer.BadParameter(f"{option} cannot read {typed[1:]}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise typer.BadParameter(f"{option} is not JSON: {error}") from None


def _not_a_number(word: str) -> None:
    raise ValueError(f"it holds {word}. Write null or a string.")


def metadata(typed: list[str] | None) -> dict[str, str]:
    pairs = [pair.partition("=") for pair in typed or () if pair]
    if not all(equals for _, equals, _ in pairs):
        raise typer.BadParameter("--metadata takes NAME=TEXT.")
    return {name: text for name, _, text in pairs}


def receiver_url(typed: str) -> str:
    """Takes `3000/hooks` and `shop.localhost:3000` too. Other hosts must name their scheme."""
    url = re.sub(r"^:?(\d+)([/?]|$)", r"localhost:\1\2", typed.strip())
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
Since = Annotated[str | None, typer.Option(callback=_time, help=f"Events from {_TIME_HELP}")]
Until = Annotated[str | None, typer.Option(callback=_time, help=f"Events up to {_TIME_HELP}")]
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
