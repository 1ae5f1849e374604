import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sensorgate.config import Broker, Dashboard, Tls, Upstream
from sensorgate.config.access import Address
from sensorgate.config.section import Invalid


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("mqtt://pi.local", "mqtt://pi.local:1883"),
        ("pi.local:1884", "mqtt://pi.local:1884"),
        (" MQTTS://Cloud.example/ ", "mqtts://cloud.example:8883"),
        ("tcp://[::1]", "mqtt://[::1]:1883"),
        ("wss://me:p%40ss@cloud.example/mqtt?token=1", "wss://cloud.example:443"),
    ],
)
def test_a_url_is_shown_without_its_secrets(written, meant):
    assert str(Address.parse(written)) == meant


@settings(derandomize=True, deadline=None)
@given(
    st.text("ab1:/@?#%[] \n", max_size=4),
    st.text("ab1:/@?#%[] ", max_size=4),
    st.sampled_from(["mqtt", "wss"]),
)
def test_no_password_shows_in_an_address_or_in_its_error(before, after, scheme):
    try:
        shown = repr(address := Address.parse(f"{scheme}://me:{before}hush{after}@host")) + str(
            address
        )
    except ValueError as error:
        shown = str(error)
    assert "hush" not in shown


@settings(derandomize=True, deadline=None)
@given(st.text())
def test_any_text_is_an_address_or_a_named_mistake(url):
    with contextlib.suppress(Invalid):
        assert 0 < Broker(url).address.port < 2**16


@pytest.mark.parametrize(
    ("make", "key"),
    [
        (lambda: Broker("http://host"), "url"),
        (lambda: Broker("mqtt://host:port"), "url"),
        (lambda: Broker("mqtt://host", tls=Tls(verify=False)), "tls"),
        (lambda: Broker(password_env="SECRET"), "password_env"),
        (lambda: Upstream(username="me"), "username"),
        (lambda: Dashboard("0.0.0.0:8780"), "listen"),
        (lambda: Dashboard("8780"), "listen"),
    ],
)
def test_a_setting_that_cannot_work_is_refused(make, key):
    with pytest.raises(Invalid) as refusal:
        make()
    assert refusal.value.key == key
