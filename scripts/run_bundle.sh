#!/bin/sh
# The `run` script of the folder that `make gpu-bundle` packs.
set -eu

usage() {
    cat >&2 <<'END'
usage: run test [FILTER]             the unit tests, the suite and the Python tests whose names contain FILTER
       run sanitize [TOOL] [FILTER]  the suite's CUDA trials, less the large ones, under compute-sanitizer, in JOBS (8)
                                     processes; TOOL is memcheck (the default), racecheck, initcheck or synccheck
       run bench [ARGS]              the benchmark; `run bench --help` lists its options

`test` and `sanitize` fail without a CUDA device, unless SIMSHEAF_REQUIRE is set to other backends.
`test` also fails without PyTorch, unless SIMSHEAF_REQUIRE_PACKAGES is set to other packages or to nothing.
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

run_sanitizer() {
    tool=memcheck
    case ${1:-} in memcheck | racecheck | initcheck | synccheck) tool=$1 && shift ;; esac
    [ $# -le 1 ] || usage
    # A sanitizer makes every launch of that trial wait out the resident kernel's ten seconds.
    trials=$(tests/suite --list --skip large --skip frees_and_loads_under_traffic "$@" | sed -n 's/^\(cuda.*\): test$/\1/p')
    [ -n "$trials" ] || { echo "no CUDA trial matches '$*'" >&2; exit 1; }
    every=$(tests/suite --list | sed -n 's/: test$//p')
    sanitizer=$(command -v compute-sanitizer || echo "${CUDA_HOME:-/usr/local/cuda}/bin/compute-sanitizer")
    set -f
    # A process runs one trial at a time, as the sanitizer is slow to serve several threads.
    jobs=${JOBS:-8} processes=
    case $jobs in 0* | *[!0-9]*) echo "JOBS is '$jobs'; expected a number from 1" >&2 && exit 2 ;; esac
    trap 'kill $processes; exit 130' INT TERM
    for job in $(seq "$jobs"); do
        # The suite takes one filter, so a process gets its share by skipping all the rest.
        own=$(echo "$trials" | sed -n "$job~${jobs}p")
        [ -n "$own" ] || break
        skips=$(echo "$every" | grep -vxF "$own" | sed 's/^/--skip /')
        "$sanitizer" --tool "$tool" --target-processes all --error-exitcode 99 \
            tests/suite --test-threads 1 --exact $skips &
        processes="$processes $!"
    done
    status=0
    for process in $processes; do wait "$process" || status=$?; done
    exit $status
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
sanitize) run_sanitizer "$@" ;;
bench) exec "$python" -m benches "$@" ;;
*) usage ;;
esac
