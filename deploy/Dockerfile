FROM python:3.12-slim-bookworm

# The sandbox shows a repository this system's /usr, and so its compiler; but not /usr/local or /opt.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends build-essential ca-certificates git openssh-client \
    && rm -rf /var/lib/apt/lists/*

RUN --mount=target=/source \
    cp -r /source /tmp/source \
    && pip install --no-cache-dir "/tmp/source[celery]" \
    && rm -rf /tmp/source

RUN useradd --create-home --uid 1000 fixmine \
    && install --directory --owner fixmine /var/lib/fixmine /var/lib/dagster
USER fixmine
WORKDIR /var/lib/dagster
ENV FIXMINE_HOME=/var/lib/fixmine \
    DAGSTER_HOME=/var/lib/dagster \
    DAGSTER_DISABLE_TELEMETRY=1 \
    GX_ANALYTICS_ENABLED=false
