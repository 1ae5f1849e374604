"""A broker's credentials and TLS settings, read for each connection so that renewals count."""

import ssl

from sensorgate.config import Broker
from sensorgate.config.access import read_secret
from sensorgate.contracts.errors import UserError


def credentials(broker: Broker) -> tuple[str | None, str | None]:
    address = broker.address
    password = read_secret(f"password of {address}", broker.password_file, broker.password_env)
    return broker.username or address.username, password or address.password


def tls_context(broker: Broker) -> ssl.SSLContext | None:
    if not broker.address.secure:
        return None
    tls = broker.tls
    try:
        context = ssl.create_default_context(cafile=tls.ca)
    except OSError as error:
        raise UserError(
            f"cannot use {tls.ca} as tls.ca: {_cause(error, 'it holds no PEM certificate')}"
        ) from None
    if tls.cert:
        try:
            # With no password given, OpenSSL would prompt for one.
            context.load_cert_chain(tls.cert, tls.key, password="")
        except OSError as error:
            cause = _cause(
                error, "they must be a PEM certificate and its own key, with no passphrase"
            )
            raise UserError(
                f"cannot use tls.cert {tls.cert} with the key in {tls.key or tls.cert}: {cause}"
            ) from None
    if tls.alpn:
        context.set_alpn_protocols(tls.alpn)
    if not tls.verify:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    return context


def check_access(broker: Broker) -> None:
    """Raise UserError if a password or a certificate cannot be read."""
    credentials(broker)
    tls_context(broker)


def _cause(error: OSError, if_unreadable: str) -> str:
    return if_unreadable if isinstance(error, ssl.SSLError) else str(error.strerror)
