#!/bin/sh
# The `run` script of the folder that `make gpu-bundle` packs.
set -eu

usage() {
    cat >&2 <<'END'
usage: run test [FILTER]    the unit tests, the suite and the Python tests whose names contain FILTER
       run sanitize [ARGS]  the suite's CUDA trials under compute-sanitizer; `run sanitize --help` lists its options
       run bench [ARGS]     the benchmark; `run bench --help` lists its options

`test` fails without a CUDA device, unless SIMSHEAF_REQUIRE is set to other backends.
It also fails without PyTorch, unless SIMSHEAF_REQUIRE_PACKAGES is set to other packages or to nothing.
END
    exit 2
}

run_tests() {
    failed=
    tests/unit "$@" || failed="$failed unit"
    tests/suite "$@" || failed="$failed suite"
    for folder in tests python/tests; do
        status=0
        PYTHONPATH=$PWD/python "$python" -m unittest discover -v -s $folder ${1:+-k "$1"} || status=$?
        # Status 5 says that no test ran, which a filter may well bring about.
        [ $status = 0 ] || { [ $status = 5 ] && [ $# != 0 ]; } || failed="$failed $folder"
    done
    [ -z "$failed" ] || { echo "FAILED:$failed" >&2; exit 1; }
}

[ $# -ge 1 ] || usage
[ -z "${SIMSHEAF_DATA:-}" ] || SIMSHEAF_DATA=$(cd "$SIMSHEAF_DATA" && pwd)
cd "$(dirname "$0")"
[ ! -d data ] || export SIMSHEAF_DATA="${SIMSHEAF_DATA:-$PWD/data}"
export SIMSHEAF_BUILD="$PWD" SIMSHEAF_REQUIRE="${SIMSHEAF_REQUIRE:-cpu,cuda}" PYTHONUNBUFFERED=1
export SIMSHEAF_LIBRARY="$PWD/lib/libsimsheaf.so" SIMSHEAF_REQUIRE_PACKAGES="${SIMSHEAF_REQUIRE_PACKAGES-torch}"
python=${PYTHON:-python3}

command=$1
shift
case $command in
test) [ $# -le 1 ] || usage; run_tests "$@" ;;
sanitize) exec "$python" sanitize.py "$@" ;;
bench) exec "$python" -m benches "$@" ;;
*) usage ;;
esac
