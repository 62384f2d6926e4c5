telemetry:
  enabled: false

# The dialog that asks for an e-mail address.
nux:
  enabled: false

storage:
  postgres:
    postgres_url:
      env: FIXMINE_POSTGRES_URL

# A worker's disk is its own, so the UI could not read what it captured. Events are in PostgreSQL.
compute_logs:
  module: dagster.core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager

concurrency:
  runs:
    # Keep this at or above the workers' processes in all: most runs have one step going at a time.
    # Up to two more runs, of refresh_corpus, only wait.
    max_concurrent_runs: 18

run_monitoring:
  enabled: true
  # Ends a run that waits for a step which Redis has lost. Its finished work is cached.
  max_runtime_seconds: 86400

retention:
  sensor:
    purge_after_days:
      skipped: 1
      failure: 30
