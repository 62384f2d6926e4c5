telemetry:
  enabled: false
