#!/bin/bash
# Runs in a guest that is locked down. The argument is the line that starts the collector's container.
set -eu
mkdir -p /var/lib/backtrail-collector
eval "$1 >/tmp/log 2>&1 &"
container=$!
until grep --quiet 'next try' /tmp/log; do
  kill -0 $container && ((SECONDS < 120)) || exit 1
  sleep 0.5
done
cat /tmp/log
curl --silent http://127.0.0.1:8751/readyz || echo unready
kill "$(pgrep --parent $container)"
wait $container
