"""The bundled transforms."""

PLUGINS: dict[str, str] = {
    "dew_point": "humidity:DewPoint",
    "vpd": "humidity:VapourPressureDeficit",
    "rate": "totals:Rate",
    "total": "totals:Total",
    "curve": "curve:Curve",
}
