source: {url: "mqtt://127.0.0.1:$broker_port", protocol: "3.1.1"}
state_dir: state
dashboard: {listen: "127.0.0.1:$dashboard_port"}
streams:
  greenhouse:
    topics: ["greenhouse/{node}"]
    period: 1s
    max_gap: 25s
    clock: data  # so that the demo can begin with some minutes of history
    fields:
      humidity: {range: [0, 100], sentinels: [655.35]}
    aggregators: [{use: summary, every: 1m}]
  utilities:
    topics: ["utilities/{node}"]
    period: 5s
    clock: data
    fields:
      litres: {kind: counter}
