"""Have FFmpeg verify a camera's TLS certificate, and say why one is refused."""

import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

import certifi

from reid_pipeline.config.stream_address import StreamAddress

_PORTS = {"rtsps": 322, "https": 443}


@contextmanager
def tls_options(address: StreamAddress, timeout_s: float) -> Iterator[dict[str, str]]:
    """For `av.open`. They hold for as long as the context lasts."""
    if not address.verify_tls:
        yield {"tls_verify": "0"}
    elif not address.certificate:
        yield {"tls_verify": "1", "ca_file": _authorities()}
    else:
        with TemporaryDirectory() as folder:
            (trusted := Path(folder, "trusted.pem")).write_text(address.certificate)
            name = _name_if_own(address, timeout_s)
            yield {"tls_verify": "1", "ca_file": str(trusted)} | ({"verifyhost": name} if name else {})


def refusal(address: StreamAddress, timeout_s: float) -> str | None:
    """What is wrong with the camera's TLS, if anything. Nothing is sent to it but a handshake."""
    if not address.verify_tls or urlsplit(address.shown).scheme not in _PORTS:
        return None
    try:
        _handshake(address, timeout_s, check_name=not (address.certificate and _name_if_own(address, timeout_s)))
    except ssl.SSLCertVerificationError as error:
        advice = "check that 'certificate' is its current one" if address.certificate else "give it as 'certificate'"
        return (
            f"the camera's TLS certificate was refused ({error.verify_message.rstrip('.')}): "
            f"{advice}, or set 'verify_tls: false' to trust whoever answers"
        )
    except ssl.SSLError as error:
        return f"the camera does not speak TLS at this address, or only an outdated kind ({error.reason})"
    except (OSError, ValueError):
        return None
    return None


def _authorities() -> str:
    # The FFmpeg in PyAV's Linux wheels looks only in /etc/pki/tls/cert.pem, which Debian and Ubuntu lack.
    return ssl.get_default_verify_paths().cafile or certifi.where()


def _name_if_own(address: StreamAddress, timeout_s: float) -> str | None:
    """The name in the camera's certificate, if that is the very one that was given.

    It then proves the camera whatever it is called, and the one that a camera makes seldom names its address.
    """
    try:
        shown, fields = _handshake(address, timeout_s, check_name=False)
    except (OSError, ValueError):
        return None  # FFmpeg meets the same fault, which is then reported.
    if ssl.DER_cert_to_PEM_cert(shown) not in (address.certificate or ""):
        return None
    names = [name for kind, name in fields.get("subjectAltName", ()) if kind in ("DNS", "IP Address")]
    names += [name for part in fields["subject"] for kind, name in part if kind == "commonName"]
    return names[0] if names else None


def _handshake(address: StreamAddress, timeout_s: float, check_name: bool) -> tuple[bytes, dict[str, Any]]:
    """The camera's certificate, as it was sent and as fields."""
    url, context = urlsplit(address.shown), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(None if address.certificate else _authorities(), cadata=address.certificate)
    context.check_hostname = check_name
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    with (
        socket.create_connection((url.hostname, url.port or _PORTS[url.scheme]), timeout_s) as plain,
        context.wrap_socket(plain, server_hostname=url.hostname) as secure,
    ):
        return secure.getpeercert(binary_form=True) or b"", secure.getpeercert() or {}
