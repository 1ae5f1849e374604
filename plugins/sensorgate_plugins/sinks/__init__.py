"""The bundled sinks."""

PLUGINS = {
    "homeassistant": "homeassistant:HomeAssistant",
    "influxdb": "influxdb:InfluxDB",
    "notify": "notify:Notify",
    "postgres": "postgres:Postgres",
}
