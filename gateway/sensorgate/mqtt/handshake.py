"""Connecting: finding the version of MQTT and the terms that a broker accepts.

MQTT 5 is tried first, and then 3.1.1. A broker that forbids retained messages or QoS 1 refuses a
last will that has them. On MQTT 5 it says so. On 3.1.1 it only hangs up, so plainer wills are
tried in turn.
"""

import contextlib
import ssl
import time
from dataclasses import replace
from typing import Any, NamedTuple

import structlog
from paho.mqtt.client import ConnectFlags
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from sensorgate.config import Broker
from sensorgate.mqtt.client import Client
from sensorgate.mqtt.connection import RECEIVE_MAXIMUM, Connection, Login, Terms, await_input
from sensorgate.mqtt.errors import Disconnected, describe
from sensorgate.mqtt.fast import FastClient
from sensorgate.mqtt.packets import Malformed
from sensorgate.mqtt.security import credentials, tls_context

CONNECT_TIMEOUT = 15.0  # seconds
TRIAL_TIMEOUT = 5.0  # seconds for the answer to MQTT 5, while 3.1.1 is still to be tried
_UNSUPPORTED_VERSION = 0x84
_LOGIN_REFUSED = (0x86, 0x87)
_RETAIN_FORBIDDEN = 0x9A
_QOS_FORBIDDEN = 0x9B
_NOT_MQTT = "the answer was not MQTT; check the port and the url's scheme"
_TLS_HINT = "; check the port, and whether it needs TLS"
log = structlog.get_logger()


class _WrongVersion(Disconnected):
    """The broker does not speak this version, or misread it and is waiting for more."""


class _HungUp(Disconnected):
    """The broker answered CONNECT by closing, as some do for what they do not support."""


class _Answer(NamedTuple):
    flags: ConnectFlags
    reason: ReasonCode
    properties: Any


def connect(broker: Broker, login: Login) -> Connection:
    """Blocks until we are accepted. Raises Disconnected, or UserError for an unreadable secret."""
    wanted = wanted_terms(broker)
    if broker.protocol == "5":
        return _open(broker, login, wanted, modern=True)
    if broker.protocol == "auto":
        with contextlib.suppress(_WrongVersion, _HungUp):
            # One hang-up may be a restart, which is no reason to settle for the older protocol.
            with contextlib.suppress(_HungUp):
                return _open(broker, login, wanted, modern=True)
            return _open(broker, login, wanted, modern=True)
    return _open_old(broker, login, wanted)


def wanted_terms(broker: Broker) -> Terms:
    return Terms(int(broker.keepalive), int(broker.session_expiry), retain=broker.retain)


def _open_old(broker: Broker, login: Login, wanted: Terms) -> Connection:
    try:
        return _open(broker, login, wanted, modern=False)
    except _HungUp:
        plainer = _plainer_terms(broker, login, wanted) if login.will else None
        if plainer is None:
            raise
    # The first hang-up may have been a restart, which is no reason to settle for less.
    with contextlib.suppress(_HungUp):
        return _open(broker, login, wanted, modern=False)
    return _open(broker, login, plainer, modern=False)


def _plainer_terms(broker: Broker, login: Login, wanted: Terms) -> Terms | None:
    """The best terms under which a broker on MQTT 3.1.1 takes our will."""
    unretained = replace(wanted, retain=False)
    for terms in (unretained, replace(wanted, qos=0), replace(unretained, qos=0)):
        with contextlib.suppress(_HungUp):
            _open(broker, login, terms, modern=False).close(politely=True)
            return terms
    return None


def _open(broker: Broker, login: Login, terms: Terms, modern: bool) -> Connection:
    try:
        client, answer = _shake_hands(FastClient, broker, login, terms, modern)
    except (AttributeError, TypeError) as error:
        log.warning("this version of paho-mqtt needs the slower client", cause=error)
        client, answer = _shake_hands(Client, broker, login, terms, modern)
    if not answer.reason.is_failure:
        return Connection(client, _granted(terms, answer, modern), answer.flags.session_present)
    client.close()
    code = answer.reason.value
    if code == _RETAIN_FORBIDDEN and terms.retain:
        return _open(broker, login, replace(terms, retain=False), modern)
    if code == _QOS_FORBIDDEN and terms.qos:
        return _open(broker, login, replace(terms, qos=0), modern)
    if code == _UNSUPPORTED_VERSION:
        raise _WrongVersion(f"the broker does not speak MQTT {'5' if modern else '3.1.1'}")
    hint = "; check the username and password" if code in _LOGIN_REFUSED else ""
    raise Disconnected(f"the broker refused the connection: {str(answer.reason).lower()}{hint}")


def _granted(asked: Terms, answer: _Answer, modern: bool) -> Terms:
    said = answer.properties
    return Terms(
        keepalive=getattr(said, "ServerKeepAlive", 0) or asked.keepalive,
        session_expiry=getattr(said, "SessionExpiryInterval", asked.session_expiry),
        qos=min(asked.qos, getattr(said, "MaximumQoS", 1)),
        retain=asked.retain and bool(getattr(said, "RetainAvailable", True)),
        window=getattr(said, "ReceiveMaximum", asked.window),
        max_packet=getattr(said, "MaximumPacketSize", asked.max_packet),
        tags=modern and bool(getattr(said, "SubscriptionIdentifierAvailable", True)),
    )


def _shake_hands(
    kind: type[Client], broker: Broker, login: Login, terms: Terms, modern: bool
) -> tuple[Client, _Answer]:
    address = broker.address
    client = kind(login.client_id, modern, login.persistent, address.websocket)
    client.paho.connect_timeout = CONNECT_TIMEOUT
    client.paho.ws_set_options(address.path)
    client.paho.username_pw_set(*credentials(broker))
    if context := tls_context(broker):
        client.paho.tls_set_context(context)
    if login.will:
        client.paho.will_set(*login.will, qos=terms.qos, retain=terms.retain)
    options = _modern_options(login, terms) if modern else {}
    try:
        client.connect(address.host, address.port, int(terms.keepalive), **options)
    except OSError as error:
        raise Disconnected(describe(error)) from None
    on_trial = modern and broker.protocol == "auto"
    try:
        return client, _await_answer(client, TRIAL_TIMEOUT if on_trial else CONNECT_TIMEOUT)
    except BaseException:
        client.close()
        raise


def _modern_options(login: Login, terms: Terms) -> dict[str, Any]:
    properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
    properties.ReceiveMaximum = RECEIVE_MAXIMUM
    if login.persistent:
        properties.SessionExpiryInterval = int(terms.session_expiry)
    return {"clean_start": not login.persistent, "properties": properties}


def _await_answer(client: Client, patience: float) -> _Answer:
    """It reads one packet, so a backlog that follows waits for the callbacks to be set."""
    answers: list[_Answer] = []
    client.paho.on_connect = lambda _, __, *answer: answers.append(_Answer(*answer))
    deadline = time.monotonic() + patience
    while not answers:
        if time.monotonic() > deadline:
            raise _WrongVersion("the broker did not answer")
        try:
            await_input(client, client.flush(), deadline - time.monotonic())
            client.read_one()
        except Malformed:
            if not answers:  # paho reports a refusal as an error too
                raise _HungUp(_NOT_MQTT) from None
        except OSError as error:
            hint = "" if isinstance(error, ssl.SSLError) else _TLS_HINT
            raise _HungUp(describe(error) + hint) from None
    return answers[0]
