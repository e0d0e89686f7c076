#!/bin/sh
# Poses as a bundle's probe and as its benchmarks, which leave the files that criterion would.
set -eu

measured() {
  folder=$CRITERION_HOME/$1
  mkdir -p "$folder/new" "$folder/turn-1"
  echo "{\"full_id\": \"$1\"}" >"$folder/new/benchmark.json"
  echo "{\"median\": {\"point_estimate\": $2}}" >"$folder/turn-1/estimates.json"
}

if [ "${1:-}" = --bench ]; then
  measured launch/runtime "$RUNTIME_NANOSECONDS"
  measured launch/driver 50
else
  echo "device: Example GPU"
fi
