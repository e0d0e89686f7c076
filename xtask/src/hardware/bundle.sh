#!/bin/sh
# run [--backend NAME]   the tests, then the benchmarks
# run test [OPTIONS]     as `cargo xtask hw-test`
# run bench [OPTIONS]    as `cargo xtask bench`
set -eu
bundle=$(dirname "$(readlink -f "$0")")

case ${1:-} in
  test)
    shift
    exec "$bundle/xtask" hw-test --prebuilt "$bundle" "$@"
    ;;
  bench)
    shift
    exec "$bundle/xtask" bench --prebuilt "$bundle" "$@"
    ;;
  -h | --help)
    sed -n '2,4s/^# //p' "$0"
    ;;
  *)
    "$bundle/xtask" hw-test --prebuilt "$bundle" "$@"
    exec "$bundle/xtask" bench --prebuilt "$bundle" "$@"
    ;;
esac
