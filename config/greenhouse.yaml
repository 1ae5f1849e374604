# A site with its own sensors, which forwards to a broker elsewhere.
source:
  url: mqtt://localhost:1883
upstream:
  url: mqtts://broker.example.com
  username: greenhouse
  password_env: UPSTREAM_PASSWORD
  batch: true                      # one message for many nodes
prefix: sites/greenhouse           # each gateway on a shared broker needs its own

streams:
  climate:
    topics: ["greenhouse/climate/{node}"]
    period: 30s
    max_gap: 20m                   # after this long, a silent sensor is offline
    timezone: Europe/Amsterdam
    positions: greenhouse.csv      # helps to choose neighbours
    fields:
      temperature: {range: [-10, 60], sentinels: [-99]}
      humidity: {range: [0, 100]}
      "debug.*": {ignore: true}
    derived:
      dew_point: {formula: "dew_point(temperature, humidity)"}
      vpd: {formula: "vpd(temperature, humidity)", decimals: 2}
    alarms:
      frost: {field: temperature, below: 3, for: 5m, clear: 5}
      unwatched: {field: temperature, silent: 30m}
    nodes:
      bench-1:
        fields:
          temperature: {calibration: {from: 2026-05-01, offset: -0.3}}
      bench-2: {aliases: [esp-4f21a0]}   # the replacement board carries on the old one's history
    aggregators:
      - {use: summary, every: 5m}
      - {use: summary, name: daily, every: 1d}   # midnight to midnight in the stream's time zone

  utilities:
    topics: ["greenhouse/{node}/meter/{field}"]   # one bare number in each message
    period: 1m
    reporting: on_change           # silence means "unchanged"
    fields:
      water: {kind: counter}
      energy_today: {kind: counter, resets: daily}
      vent_heading: {kind: angle}
