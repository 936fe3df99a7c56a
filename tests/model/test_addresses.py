from ipaddress import ip_address, ip_network

import pytest

from hookpost_core.model.request.addresses import permitted

NOT_PUBLIC = """
0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 100.127.255.255 127.0.0.1 127.255.0.1 169.254.169.254
169.254.170.2 172.16.0.1 172.31.255.255 192.0.0.192 192.0.2.1 192.168.1.1 198.18.0.1 198.51.100.1
203.0.113.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 ::127.0.0.1 ::ffff:10.0.0.1
::ffff:169.254.169.254 64:ff9b::a00:1 64:ff9b:1::1 100::1 2001::1 2001:db8::1 2002:7f00:1:: 5f00::1
fc00::1 fd00:ec2::254 fe80::1 fec0::1 ff02::1
"""
PUBLIC = """
1.1.1.1 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0
223.255.255.255 ::ffff:8.8.8.8 2001:4860::1 2606:4700::1111
"""


@pytest.mark.parametrize("address", NOT_PUBLIC.split())
def test_what_is_not_public_is_refused(address):
    assert not permitted(ip_address(address), [])


@pytest.mark.parametrize("address", PUBLIC.split())
def test_what_is_public_is_permitted(address):
    assert permitted(ip_address(address), [])


def test_allowing_a_network_permits_only_its_own_addresses():
    allowed = [ip_network("10.1.0.0/16")]
    verdicts = [
        permitted(ip_address(a), allowed) for a in ("10.1.2.3", "::ffff:10.1.2.3", "10.2.0.1")
    ]
    assert verdicts == [True, True, False]
