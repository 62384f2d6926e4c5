telemetry:
  enabled: false

# The dialog that asks for an e-mail address.
nux:
  enabled: false

concurrency:
  runs:
    max_concurrent_runs: -1
    tag_concurrency_limits:
      - key: fixmine/refresh
        limit: 2
      - key: dagster/backfill
        limit: 2

retention:
  sensor:
    purge_after_days:
      skipped: 1
      failure: 30
