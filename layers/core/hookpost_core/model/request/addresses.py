"""The rule of the SSRF guard: which IP addresses an attempt may connect to."""

from collections.abc import Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_network

Address = IPv4Address | IPv6Address
Network = IPv4Network | IPv6Network

# These ranges are from IANA's special-purpose registries. They are listed here because the answer
# of `ipaddress`'s own `is_global` differs between Python releases.
_NOT_PUBLIC = tuple(
    ip_network(cidr)
    for cidr in (
        *("0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16"),
        *("172.16.0.0/12", "192.0.0.0/24", "192.0.2.0/24", "192.88.99.0/24", "192.168.0.0/16"),
        *("198.18.0.0/15", "198.51.100.0/24", "203.0.113.0/24", "224.0.0.0/3"),
        # All of IPv6 outside global unicast (2000::/3). That covers the NAT64 ranges too.
        *("::/3", "4000::/2", "8000::/1"),
        # Within global unicast: Teredo and other protocols, 6to4, and two ranges for documentation.
        *("2001::/23", "2001:db8::/32", "2002::/16", "3fff::/20"),
    )
)


def permitted(address: Address, allowed: Sequence[Network]) -> bool:
    """Return whether the address is public, or lies in one of the `allowed` networks."""
    if isinstance(address, IPv6Address) and address.ipv4_mapped:
        address = address.ipv4_mapped
    return any(address in network for network in allowed) or not any(
        address in network for network in _NOT_PUBLIC
    )
