"""The key and certificate that a local cluster's processes know each other by."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


def new_keys(folder: Path) -> dict[str, Any]:
    """The keywords of Dask's `Security`, with the files that they name in a private folder.

    Dask's own `Security.temporary` takes 0.1 s over an RSA key, and puts that in a readable file.
    """
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "facesphere")])
    certificate = x509.CertificateBuilder(
        issuer_name=name,
        subject_name=name,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=now - timedelta(days=1),  # the clock may be set back
        not_valid_after=now + timedelta(days=365),
    ).sign(key, hashes.SHA256())
    pem, key_file, certificate_file = (
        serialization.Encoding.PEM,
        folder / "key.pem",
        folder / "certificate.pem",
    )
    key_file.write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    certificate_file.write_bytes(certificate.public_bytes(pem))
    keys: dict[str, Any] = {"require_encryption": True, "tls_ca_file": str(certificate_file)}
    for role in ("client", "scheduler", "worker"):
        keys |= {f"tls_{role}_key": str(key_file), f"tls_{role}_cert": str(certificate_file)}
    return keys
