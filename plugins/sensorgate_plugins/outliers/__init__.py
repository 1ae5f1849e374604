"""The bundled outlier detectors."""

PLUGINS: dict[str, str] = {
    "range": "range:Range",
    "sentinel": "sentinel:Sentinel",
    "dry": "dry:Dry",
    "counter": "counter:Counter",
    "spike": "spike:Spike",
    "stuck": "stuck:Stuck",
    "noise": "noise:Noise",
    "drift": "drift:Drift",
    "hampel": "hampel:Hampel",
    "support": "support:Support",
}
