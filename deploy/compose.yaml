# docs/guides/deploying.md is the guide to this file.
name: fixmine

x-fixmine: &fixmine
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  init: true
  restart: unless-stopped
  env_file: .env
  environment:
    FIXMINE_CONFIG: /etc/fixmine/fixmine.toml
    FIXMINE_CELERY: /etc/fixmine/celery.yaml
    FIXMINE_POSTGRES_URL: postgresql+psycopg2://dagster:${POSTGRES_PASSWORD:?set it in .env}@${SERVICES_HOST:-postgres}:5432/dagster
    FIXMINE_REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env}@${SERVICES_HOST:-redis}:6379/0
    FIXMINE_CODE_HOST: code
    FIXMINE_CODE_PORT: "4000"
  volumes:
    - .:/etc/fixmine:ro
    - ./dagster.yaml:/var/lib/dagster/dagster.yaml:ro
    # With no name, so that each container has its own.
    - /var/lib/fixmine

x-services: &services
  postgres:
    condition: service_healthy
  redis:
    condition: service_healthy

services:
  postgres:
    image: postgres:15-bookworm
    restart: unless-stopped
    # Each run and each step holds a few connections.
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_USER: dagster
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    ports: ["${SERVICES_BIND:-127.0.0.1}:5432:5432"]
    networks: [default, workers]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, dagster]
      interval: 5s
      retries: 24

  redis:
    image: redis:7-bookworm
    restart: unless-stopped
    user: redis
    # By a file, as arguments are open to every user of the machine.
    command:
      - sh
      - -c
      - umask 077 && echo "requirepass $$REDISCLI_AUTH" > /tmp/redis.conf && exec redis-server /tmp/redis.conf --appendonly yes
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    ports: ["${SERVICES_BIND:-127.0.0.1}:6379:6379"]
    networks: [default, workers]
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s
      retries: 24

  # Evaluates the schedule and the sensors, and has a process for each run. It executes no repository's code.
  code:
    <<: *fixmine
    command: [dagster, api, grpc, --host, 0.0.0.0, --port, "4000", --module-name, fixmine.pipelines.definitions]
    depends_on: *services

  daemon:
    <<: *fixmine
    command: [dagster-daemon, run, --workspace, /etc/fixmine/workspace.yaml]
    depends_on:
      <<: *services
      code:
        condition: service_started

  ui:
    <<: *fixmine
    command: [dagster-webserver, --host, 0.0.0.0, --port, "3000", --workspace, /etc/fixmine/workspace.yaml]
    ports: ["127.0.0.1:3000:3000"]
    depends_on: [daemon]

  worker:
    <<: *fixmine
    command: [celery, --app, fixmine.pipelines.worker, worker, --concurrency, "${WORKER_PROCESSES:-2}"]
    # Installs run a repository's code with the network, and neither `code` nor `ui` has a login.
    networks: [workers]
    # bubblewrap makes user namespaces and mounts a /proc of its own, which Docker's defaults forbid.
    security_opt: [seccomp=unconfined, apparmor=unconfined, systempaths=unconfined]
    cap_drop: [ALL]
    depends_on: *services

networks:
  workers:

volumes:
  postgres:
  redis:
