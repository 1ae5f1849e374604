# Off-the-shelf devices, with the cleaned sensors shown in Home Assistant.
homeassistant: true

streams:
  zigbee:
    preset: zigbee2mqtt
    derived:                       # each is for the devices that have the fields
      dew_point: {formula: "dew_point(temperature, humidity)", decimals: 1}
    alarms:
      damp: {field: humidity, above: 75, for: 2h, clear: 70}
    nodes:
      "remote *": {ignore: true}
  plugs:
    preset: tasmota
    period: 1m                     # to match TelePeriod 60; the preset says 300 s
  weather:
    preset: rtl_433
    only: ["*Bresser*"]            # leave out the neighbours' sensors
