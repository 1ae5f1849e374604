import contextlib
import socket
import ssl
import subprocess
import threading

import msgspec
import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from brokers import HOST, Listener, Mosquitto, publish
from daemon_rig import expect, send, settings
from sensorgate.config import Broker, Tls
from sensorgate.contracts.errors import UserError

SECRET = "correct horse \N{HORSE} staple"


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    """A private CA, and the certificates that it has signed for a server and a client."""
    folder = tmp_path_factory.mktemp("keys")

    def certify(name, *options):
        key = [
            "-newkey",
            "ec",
            "-pkeyopt",
            "ec_paramgen_curve:prime256v1",
            "-nodes",
            "-keyout",
            f"{name}.key",
        ]
        command = [
            "openssl",
            "req",
            "-x509",
            *key,
            "-subj",
            f"/CN={name}",
            "-out",
            f"{name}.crt",
            *options,
        ]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    certify("ca", "-addext", "keyUsage=keyCertSign")
    signed = ["-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    certify("server", *signed, "-addext", f"subjectAltName=IP:{HOST}")
    certify("client", *signed)
    return folder


@pytest.fixture
def secure(use, tmp_path, keys):
    def start(*more):
        files = [
            f"cafile {keys}/ca.crt",
            f"certfile {keys}/server.crt",
            f"keyfile {keys}/server.key",
        ]
        return f"mqtts://{HOST}:{use(Mosquitto(tmp_path, *files, *more)).port}"

    return start


def test_certificates_are_verified_unless_that_is_turned_off(secure, keys):
    url, ca = secure(), Tls(ca=keys / "ca.crt")
    for broker, cause in [
        (Broker(url), "not trusted .* set tls.ca"),
        (Broker(url.replace(HOST, "localhost"), tls=ca), "Hostname mismatch"),
        (Broker(url.replace("mqtts", "mqtt")), "whether it needs TLS"),
        (Broker(url, tls=Tls(ca=keys / "absent.crt")), "absent.crt as tls.ca: No such file"),
        (Broker(url, tls=Tls(ca=keys / "ca.key")), "no PEM certificate"),
        (Broker(url, tls=Tls(cert=keys / "client.crt", key=keys / "ca.key")), "its own key"),
    ]:
        with pytest.raises(UserError, match=cause):
            publish(broker, [])
    for tls in (ca, Tls(verify=False)):
        publish(Broker(url, tls=tls), [("topic", 1)])


def test_it_runs_over_tls_with_a_private_ca_and_a_client_certificate(run, use, secure, keys):
    url, files = (
        secure("require_certificate true"),
        {"ca": "ca.crt", "cert": "client.crt", "key": "client.key"},
    )
    with pytest.raises(UserError, match="cannot connect"):
        publish(Broker(url, tls=Tls(ca=keys / "ca.crt")), [])
    ours = Broker(url, tls=Tls(**{key: keys / name for key, name in files.items()}))
    output = use(Listener(ours, "sensorgate/#"))
    gateway = run(
        settings({"url": url, "tls": {key: str(keys / name) for key, name in files.items()}})
    ).ready()
    send(ours, range(500))
    expect(gateway, output, range(498))


@pytest.mark.parametrize("scheme", ["ws", "wss"])
def test_it_runs_over_websockets_with_alpn(run, use, broker, output, keys, scheme):
    """Not every build of Mosquitto has WebSockets, so it stands behind a proxy."""
    seen = set()

    def bridge(client):
        seen.add((client.request.path, scheme == "wss" and client.socket.selected_alpn_protocol()))
        with (
            socket.create_connection((HOST, broker.port)) as far,
            contextlib.suppress(ConnectionClosed),
        ):
            threading.Thread(target=back, args=[far, client], daemon=True).start()
            for frame in client:
                far.sendall(frame)

    def back(far, client):
        with contextlib.suppress(OSError, ConnectionClosed):
            while data := far.recv(1 << 16):
                client.send(data)

    context = None
    tls = {}
    if scheme == "wss":
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls = {"ca": str(keys / "ca.crt"), "alpn": ["x-mqtt"]}
        context.load_cert_chain(keys / "server.crt", keys / "server.key")
        context.set_alpn_protocols(["x-mqtt"])
    server = use(serve(bridge, HOST, 0, ssl=context, subprotocols=["mqtt"]))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"{scheme}://{HOST}:{server.socket.getsockname()[1]}/broker?token=hush"
    gateway = run(settings({"url": url, "tls": tls})).ready()
    send(broker, range(300))
    expect(gateway, output, range(298))
    assert seen == {("/broker?token=hush", scheme == "wss" and "x-mqtt")}
    assert "hush" not in gateway.log + repr(gateway.report())


def test_passwords_come_from_a_file_or_the_environment_and_show_nowhere(run, use, tmp_path):
    (users := tmp_path / "users").write_text(f"pi:{SECRET}\n")
    subprocess.run(["mosquitto_passwd", "-U", users], check=True)
    broker = use(Mosquitto(tmp_path, f"password_file {users}", anonymous=False))
    (file := tmp_path / "password").write_text("wrong horse\n")
    ours = Broker(broker.url.replace("//", f"//pi:{SECRET.replace(' ', '%20')}@"))
    output = use(Listener(ours))
    source = {"url": broker.url, "username": "pi", "password_file": str(file)}
    config = settings(source, {"url": broker.url, "username": "pi", "password_env": "UPLINK"})
    gateway = run(config, env={"UPLINK": SECRET})
    gateway.wait_for_log("check the username and password")
    refused = gateway.report()

    file.write_bytes(b"\xef\xbb\xbf" + SECRET.encode() + b"\r\n")  # as Notepad saves it
    send(gateway.ready() and ours, range(5))
    expect(gateway, output, range(3))
    gateway.reload(settings(ours))
    gateway.wait_for_log("reloaded")
    gateway.reload(settings({"url": ours.url + "x"}))
    gateway.wait_for_log("the new configuration is refused")
    reports = msgspec.json.encode([refused, gateway.ready().report(nodes=True)])
    gateway.stop()
    stored = b"".join(path.read_bytes() for path in gateway.state_dir.rglob("*") if path.is_file())
    assert b"horse" not in gateway.log.encode() + reports + stored + b"".join(
        m.payload for m in output.messages
    )


def test_a_missing_secret_is_refused_at_the_start(run, broker):
    gateway = run(settings({"url": broker.url, "username": "pi", "password_env": "hunter2"}))
    assert gateway.wait() == 78
    assert "is not set" in gateway.log
    assert "hunter2" not in gateway.log


def test_nothing_is_unpickled(run, tmp_path, broker, output):
    (tmp_path / "sitecustomize.py").write_text(
        "import os, sys\n"
        "def audit(event, _):\n"
        "    if event == 'pickle.find_class':\n"
        "        os.write(2, b'UNPICKLED\\n')\n"
        "sys.addaudithook(audit)\n"
        "os.write(2, b'audited\\n')\n"
    )
    stream = {
        "topics": ["sensors/{node}"],
        "period": 30,
        "clock": "data",
        "aggregators": ["summary"],
    }
    gateway = run(settings(broker, stream=stream), env={"PYTHONPATH": str(tmp_path)}).ready()
    send(broker, range(20))
    gateway.stop()
    send(broker, range(20, 40))
    gateway.start().wait_for(lambda: len(output.bodies("sensorgate/clean")) > 100)
    assert gateway.log.count("audited") >= 6
    assert "UNPICKLED" not in gateway.log
