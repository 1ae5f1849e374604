"""The bundled decoders."""

PLUGINS: dict[str, str] = {
    "json": "json:Json",
    "senml": "senml:Senml",
    "influx": "influx:Influx",
    "zigbee2mqtt": "zigbee2mqtt:Zigbee2Mqtt",
    "tasmota": "tasmota:Tasmota",
    "esphome": "esphome:Esphome",
    "shelly": "shelly:Shelly",
    "ttn": "ttn:Ttn",
    "chirpstack": "chirpstack:Chirpstack",
    "rtl_433": "rtl_433:Rtl433",
    "victron": "victron:Victron",
    "opendtu": "opendtu:Opendtu",
    "dsmr": "dsmr:Dsmr",
    "openmqttgateway": "openmqttgateway:OpenMqttGateway",
    "ruuvi": "ruuvi:Ruuvi",
    "ecowitt": "ecowitt:Ecowitt",
    "sparkplug": "sparkplug:Sparkplug",
}
