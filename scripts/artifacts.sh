#!/bin/sh
# Builds with cargo and copies out what it made. The paths come from cargo's messages, so any target folder works.
#
#   artifacts.sh library SHARED STATIC HEADER
#   artifacts.sh tests UNIT SUITE
set -eu

build() {
    messages=$(${CARGO:-cargo} "$@" --message-format=json-render-diagnostics)
}

# The path in the messages whose end matches the pattern.
reported() {
    printf '%s\n' "$messages" | sed -n "s|.*\"\\([^\"]*/$1\\)\".*|\\1|p" | tail -n 1 | grep . ||
        { echo "cargo reported no path that ends with $1" >&2; return 1; }
}

# copy PATTERN TARGET [FILE]: `install` replaces the target, so a program that has the old one mapped is unharmed.
copy() {
    source=$(reported "$1")${3:+/$3}
    mkdir -p "$(dirname "$2")"
    cmp -s "$source" "$2" || install -m "$mode" "$source" "$2"
}

case $1 in
library)
    build build --release
    mode=755
    copy 'libsimsheaf\.so' "$2"
    mode=644
    copy 'libsimsheaf\.a' "$3"
    copy 'simsheaf-[0-9a-f]*/out' "$4" simsheaf.h
    ;;
tests)
    build test --release --no-run
    mode=755
    copy 'deps/simsheaf-[0-9a-f]*' "$2"
    copy 'deps/suite-[0-9a-f]*' "$3"
    ;;
*)
    echo "artifacts.sh: expected library or tests, not $1" >&2
    exit 2
    ;;
esac
