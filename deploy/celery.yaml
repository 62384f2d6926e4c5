# Celery's settings, for runs and workers alike. The broker and the backend are $FIXMINE_REDIS_URL.

# A step stays in Redis until it is done, and goes back to the queue if its process is killed.
task_acks_late: true
task_reject_on_worker_lost: true
worker_cancel_long_running_tasks_on_connection_loss: true

# A busy worker holds back no step from an idle one.
worker_prefetch_multiplier: 1
worker_max_memory_per_child: 1500000  # kB; the process is replaced between steps

task_default_queue: dagster
broker_connection_retry_on_startup: true
broker_connection_max_retries: null

broker_transport_options:
  # How long a dead worker's steps wait. A live one renews its own, so a step may take any time.
  visibility_timeout: 30
  unacked_restore_interval: 5
  unacked_restore_throttle: 1
  unacked_mutex_expire: 30
