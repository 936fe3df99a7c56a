"""Issues TLS certificates for the benchmarks' servers on loopback."""

from dataclasses import dataclass
from pathlib import Path

import certifi
import trustme


@dataclass(frozen=True)
class CertificateFiles:
    server: Path  # the server's private key and certificate chain
    own_root: Path  # the certificate of the authority that issued it
    # That authority and all the public ones, so that loading them costs what it does on AWS.
    all_roots: Path


def issue(folder: Path) -> CertificateFiles:
    """Create an authority and a certificate for 127.0.0.1, and write their files into `folder`."""
    issued = CertificateFiles(folder / "server.pem", folder / "ca.pem", folder / "all.pem")
    authority = trustme.CA()
    chain = authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem
    chain.write_to_path(str(issued.server))
    authority.cert_pem.write_to_path(str(issued.own_root))
    issued.all_roots.write_bytes(Path(certifi.where()).read_bytes() + issued.own_root.read_bytes())
    return issued
