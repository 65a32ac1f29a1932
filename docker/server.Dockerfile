# The `backtrail` command: the API with its UI, ingest, and the other workers.
FROM debian:12.12-slim AS build
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates python3-venv
COPY . /src
RUN python3 -m venv /opt/uv && /opt/uv/bin/pip install --no-cache-dir --require-hashes --requirement /src/tools/uv.txt
RUN python3 -m venv --without-pip /opt/backtrail && cd /src \
    && install="/opt/uv/bin/uv pip install --python /opt/backtrail/bin/python --no-cache --compile-bytecode" \
    && $install --require-hashes --constraint tools/constraints.txt --requirement pyproject.toml \
    && $install --no-deps --build-constraint tools/constraints.txt .

FROM debian:12.12-slim
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates openssl python3 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --home-dir /var/lib/backtrail --create-home backtrail
COPY --from=build /opt/backtrail /opt/backtrail
COPY docker/backtrail docker/make-secrets docker/with-secrets /usr/local/bin/
ENV BACKTRAIL_DATA=/tmp/backtrail
USER 10001:10001
ENTRYPOINT ["backtrail"]
