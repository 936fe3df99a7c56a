"""Checking and normalizing the URLs that people paste, and taking saved URLs apart.

A URL's "userinfo" is the `user:password` before its host. It is sent as Basic authentication.
"""

import base64
import re
import socket
from collections.abc import Sequence
from ipaddress import IPv4Address, IPv6Address
from urllib.parse import SplitResult, quote, unquote, unquote_to_bytes, urlsplit

from hookpost_core.model import text
from hookpost_core.model.refusals import Invalid
from hookpost_core.model.request import addresses
from hookpost_core.model.request.headers import MASK, refuse_mask

MAX_LENGTH = 2048

_VISIBLE_ASCII = "".join(map(chr, range(0x21, 0x7F)))
# The characters that are left unencoded in the userinfo.
_SAFE_IN_USERINFO = re.sub(r"[@\[\]]", "", _VISIBLE_ASCII)
_TOO_LONG = f"is longer than the limit of {MAX_LENGTH:,} characters."


def checked(pasted: str, *, allow_http: bool, allowed: Sequence[addresses.Network] | None) -> str:
    """Check a URL, and return it in the form in which it is saved and requested.

    If the host is an IP address, it must be public or lie in one of the `allowed` networks. Passing
    None for `allowed` skips this part of the SSRF guard.
    """
    url = pasted.strip()
    if len(url) > MAX_LENGTH:
        raise Invalid("url", _TOO_LONG)
    if re.search(r"[\x00-\x1f\x7f]", url):
        raise Invalid("url", "holds a line break or another control character. Remove it.")
    if not re.match("https?://", url, re.IGNORECASE):
        raise Invalid("url", "must start with https://, like https://example.com/webhooks.")
    # A password may hold @, [ or ], which would be read as part of the host unless it is encoded.
    url = re.sub("^([^/]*//)([^/?#]*)(?=@)", lambda m: m[1] + quote(m[2], _SAFE_IN_USERINFO), url)
    try:
        parts = urlsplit(url)
        port = parts.port
    except ValueError:
        raise Invalid("url", "has a host or port that cannot be read.") from None
    if parts.scheme == "http" and not allow_http:
        raise Invalid("url", "must use https. This stack does not send over plain http.")
    if port == 0 or "\\" in parts.netloc:
        raise Invalid("url", "has a host or port that cannot be connected to.")

    credentials = f"{userinfo(url)}@" if userinfo(url) else ""
    netloc = credentials + _host(parts, allowed) + (f":{port}" if port else "")
    saved = f"{parts.scheme}://{netloc}{quote(_path_and_query(url), safe=_VISIBLE_ASCII)}"
    if unquote(target(saved)) == f"/{MASK}":
        raise Invalid(
            "url", "has the mask that a read-only key sees for a path. Give the real one."
        )
    if len(saved) > MAX_LENGTH:
        raise Invalid("url", f"{_TOO_LONG} It is counted percent-encoded.")
    return saved


def _host(parts: SplitResult, allowed: Sequence[addresses.Network] | None) -> str:
    """Check the URL's host, and return it in its normal form as a name or an IP address."""
    name = parts.hostname or ""
    address: addresses.Address
    try:
        if ":" in name and "%" not in name:
            address = IPv6Address(name)
            normalized = f"[{address}]"
        else:
            host = text.host_name(name)
            if host is None:
                raise ValueError(name)
            if not re.search(r"(^|\.)(\d+|0x[0-9a-f]*)\.?$", host):
                return host
            # A host that ends in a number is an IPv4 address, in any form that a resolver accepts.
            # 2130706433, 0x7f.1 and 0177.0.0.1 all mean 127.0.0.1.
            address = IPv4Address(socket.inet_aton(host.removesuffix(".")))
            normalized = str(address)
    except (ValueError, OSError):
        raise Invalid("url", "needs a valid host name, like https://example.com/hooks.") from None
    if allowed is not None and not addresses.permitted(address, allowed):
        raise Invalid("url", f"points at {address}, which is not a public address.")
    return normalized


def is_localhost(host: str) -> bool:
    """Return whether the host is `localhost` or a name under it.

    RFC 6761 reserves these names for loopback, but not every system's resolver knows that.
    """
    return host.lower().removesuffix(".").rpartition(".")[2] == "localhost"


def _path_and_query(url: str) -> str:
    """Return the URL's path and query, exactly as they are written."""
    return re.sub("^[^/]*//[^/?]*", "", url.partition("#")[0])


def target(url: str) -> str:
    """Return the path and query as they go into the HTTP request line."""
    rest = _path_and_query(url)
    return rest if rest.startswith("/") else f"/{rest}"


def host_header(url: str) -> str:
    """Return the value of the Host header, which leaves out the scheme's default port."""
    parts = urlsplit(url)
    host = parts.netloc.rpartition("@")[2]
    return host.removesuffix(":443" if parts.scheme == "https" else ":80")


def userinfo(url: str) -> str:
    return urlsplit(url).netloc.rpartition("@")[0]


def with_userinfo(url: str, replacement: str) -> str:
    """Return the URL with any userinfo that it has replaced. An empty text removes it."""
    present = userinfo(url)
    if not present:
        return url
    return url.replace(f"//{present}@", f"//{replacement}@" if replacement else "//", 1)


def with_saved_credentials(url: str, saved: str) -> str:
    """Put the saved URL's credentials into a new URL that has the mask in their place.

    This lets a caller read an endpoint and send its URL back without losing the credentials.
    """
    credentials = unquote(userinfo(url))  # a URL library may have percent-encoded the mask
    if credentials != MASK:
        refuse_mask("url", credentials)
        return url
    if not userinfo(saved):
        raise Invalid("url", "holds the mask, but no credentials are saved. Send the real ones.")
    return with_userinfo(url, userinfo(saved))


def masked(url: str) -> str:
    """Return the URL with the mask in place of its user name and password."""
    return with_userinfo(url, MASK)


def host_only(url: str) -> str:
    """Return the URL without its userinfo, and with the mask in place of any path or query."""
    rest = _path_and_query(url)
    origin = with_userinfo(url.partition("#")[0].removesuffix(rest), "")
    return origin + (rest if rest in ("", "/") else f"/{MASK}")


def basic_auth(url: str) -> str | None:
    """Return the Authorization header for the URL's userinfo, or None if it has none."""
    if not userinfo(url):
        return None
    user, _, password = userinfo(url).partition(":")
    return "Basic " + base64.b64encode(unquote_to_bytes(f"{user}:{password}")).decode()
