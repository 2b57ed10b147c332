FROM python:3.14.8-slim-bookworm AS base

FROM base AS build
COPY pyproject.toml README.md /source/
COPY alembic /source/alembic
COPY src /source/src
RUN python -m venv /opt/echowatch && /opt/echowatch/bin/pip install --no-cache-dir /source

FROM base
RUN useradd --uid 10001 --user-group --home-dir /var/lib/echowatch --create-home echowatch
COPY --from=build /opt/echowatch /opt/echowatch
# Only the home folder is written to. Compiled kernels are kept there for the next start.
ENV PATH=/opt/echowatch/bin:$PATH \
    NUMBA_CACHE_DIR=/var/lib/echowatch/kernels \
    PYTHONUNBUFFERED=1
USER 10001:10001
WORKDIR /var/lib/echowatch
VOLUME /var/lib/echowatch
EXPOSE 8080
# Not readyz: some engines restart what is unhealthy, which mends no broker or database.
ENV HEALTH_PATH=healthz
HEALTHCHECK --interval=30s --timeout=10s --start-period=5m \
    CMD ["python", "-c", "import os, urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8080/' + os.environ['HEALTH_PATH'])"]
ENTRYPOINT ["echowatch"]
CMD ["run"]
