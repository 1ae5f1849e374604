source: {url: "mqtt://127.0.0.1:$broker_port", protocol: "3.1.1"}
state_dir: state
dashboard: {listen: "127.0.0.1:$dashboard_port"}
streams:
  greenhouse:
    topics: ["greenhouse/{node}"]
    period: 1s
    max_gap: 25s
    clock: data  # so that the demo can begin with some past
    fields:
      humidity: {range: [0, 100], sentinels: [655.35]}
    derived:
      dew_point: {formula: "dew_point(temperature, humidity)", decimals: 1}
    aggregators: [{use: summary, every: 1m}]
  stores:
    topics: ["stores/{node}"]
    period: 10m
    max_gap: 1h
    clock: data
    nodes:
      freezer:
        alarms:
          thaw: {field: temperature, above: -15, for: 20m, clear: -17}
      apples:
        alarms:
          too_warm: {field: temperature, above: 7, for: 30m, clear: 6}
  utilities:
    topics: ["utilities/{node}"]
    period: 5s
    clock: data
    fields:
      litres: {kind: counter, unit: L}
