# Debian 13, since Kafka 4 refuses SCRAM from Debian 12's librdkafka.
FROM debian:13.1-slim AS build
COPY tools/packages/collector.txt /src/packages.txt
RUN apt-get update && sed 's/#.*//' /src/packages.txt | xargs apt-get install --yes --no-install-recommends libc6-dev
COPY Makefile pyproject.toml /src/
COPY collector /src/collector
COPY graph/backtrail_graph/masking/forms.toml /src/graph/backtrail_graph/masking/
RUN make --directory /src collector

FROM debian:13.1-slim
RUN apt-get update && apt-get install --yes --no-install-recommends \
    ca-certificates libbpf1 libisal2 libmicrohttpd12t64 libpcre2-8-0 librdkafka1 libsodium23 libyaml-0-2 libzstd1 \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /src/build/backtrail-collector /usr/local/bin/
COPY docker/collect docker/with-secrets /usr/local/bin/
ENTRYPOINT ["with-secrets", "collect"]
