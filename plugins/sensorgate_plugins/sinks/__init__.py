"""The bundled sinks."""

PLUGINS = {
    "influxdb": "influxdb:InfluxDB",
    "notify": "notify:Notify",
    "postgres": "postgres:Postgres",
}
