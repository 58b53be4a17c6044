"""A live camera's address, kept apart from its credentials."""

import base64
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, quote_plus, unquote

SCHEMES = ("rtsp", "rtsps", "http", "https")
_URL = re.compile(r"([a-zA-Z][a-zA-Z0-9+.-]+)://(.*)", re.DOTALL)
_DEVICE = re.compile(r"/dev/(video\d+|v4l/.+)")
# Some makers put the password in the path or the query.
_INLINE_SECRET = re.compile(
    r"(?i)(?<![a-z])((?:password|passwd|pass|pwd|loginpas|token)=)(?!\{password\})(.+?)(?=&[\w.]+=|_channel=|$)"
)
_PEM = re.compile(rb"-----BEGIN CERTIFICATE-----(.+?)-----END CERTIFICATE-----", re.DOTALL)
_MISTYPED = re.compile(r":[^/].*@|(?i:^(rtsp|http)s?:?/)|(?i:(password|pwd)=)", re.DOTALL)


def is_stream(source: str) -> bool:
    return bool(_URL.match(source) or _DEVICE.fullmatch(source))


def refuse_mistyped_address(source: str) -> None:
    """Or a message that no such file exists would quote its password."""
    if _MISTYPED.search(source) and not Path(source).exists():
        raise ValueError(
            "this looks like a stream's address: put it in a cameras file, as in 'source: rtsp://host/path'"
        )


def split_credentials(source: str) -> tuple[str, str | None, str | None]:
    """The address as it may be shown and stored, and the user name and password that were in it."""
    if not (url := _URL.match(source)):
        return source, None, None
    if url[1].lower() not in SCHEMES:
        raise ValueError(f"a stream's address starts with {', '.join(f'{each}://' for each in SCHEMES)}")
    rest, username, password = url[2], None, None
    if inline := _INLINE_SECRET.search(rest):
        rest, password = rest.replace(inline[0], inline[1] + "{password}"), unquote(inline[2])
    # The last @ ends the credentials, since people paste passwords without escaping them.
    credentials, _, rest = rest.rpartition("@")
    if _INLINE_SECRET.search(rest) or (credentials and "/" in credentials.partition(":")[0]):
        raise ValueError("cannot tell the credentials from the address: use 'username' and 'password', and %40 for @")
    if re.search(r"\s", rest):
        raise ValueError("an address has no spaces: check the indentation of the next line")
    if credentials:
        name, colon, secret = credentials.partition(":")
        if colon and password not in (None, unquote(secret)):
            raise ValueError("holds two different passwords")
        username, password = unquote(name), unquote(secret) if colon else password
    return f"{url[1].lower()}://{rest}", username, password


def read_certificates(path: Path) -> str:
    """As plain PEM, from a PEM or DER file. A private key in the file is left behind."""
    import ssl

    try:
        data = path.read_bytes()
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from error
    try:
        # Without its zero bytes, the UTF-16 that PowerShell writes is ASCII.
        found = [base64.b64decode(each) for each in _PEM.findall(data.replace(b"\0", b""))] or [data]
        text = "".join(map(ssl.DER_cert_to_PEM_cert, found))
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=text)
    except (ssl.SSLError, ValueError) as error:
        raise ValueError(f"{path} holds no certificate in PEM or DER form") from error
    return text


@dataclass(frozen=True)
class StreamAddress:
    shown: str
    username: str | None = field(default=None, repr=False)
    password: str | None = field(default=None, repr=False)
    certificate: str | None = field(default=None, repr=False)
    """As PEM text, so that it reaches a cluster's workers. It is trusted in place of the public authorities."""
    verify_tls: bool = True

    @property
    def is_device(self) -> bool:
        return bool(_DEVICE.fullmatch(self.shown))

    def with_credentials(self) -> str:
        username, password = (quote(each or "", safe="") for each in (self.username, self.password))
        url = self.shown.replace("{username}", username).replace("{password}", password)
        if self.username is None or "{username}" in self.shown:
            return url
        return url.replace("://", f"://{username}:{password}@", 1)

    def redact(self, text: str) -> str:
        """By value, so that it does not matter how a library words its message."""
        if self.password:
            forms = {self.password, quote(self.password, safe=""), quote(self.password), quote_plus(self.password)}
            for form in sorted(forms, key=len, reverse=True):
                text = text.replace(form, "***")
        return text
