"""Why a connection failed, in words."""

import ssl

from sensorgate.contracts.errors import UserError
from sensorgate.mqtt.packets import Malformed


class Disconnected(UserError):
    """The connection failed or ended. The text is the cause alone."""


def describe(error: Exception) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        cause = error.verify_message.rstrip(".")
        return f"its certificate is not trusted ({cause}); for a private CA, set tls.ca"
    if isinstance(error, ssl.SSLError):
        return f"TLS failed: {(error.reason or 'the connection ended').replace('_', ' ').lower()}"
    if isinstance(error, TimeoutError):
        return "the broker did not answer"
    if isinstance(error, Malformed):
        return "the broker sent something that is not MQTT"
    text = getattr(error, "strerror", None) or str(error)
    return text if text.startswith(("TLS", "WebSocket")) else text[:1].lower() + text[1:]
