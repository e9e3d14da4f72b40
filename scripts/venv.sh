#!/bin/sh
# venv.sh FOLDER PACKAGE...: makes a virtual environment with these packages, unless the folder already is one.
set -eu

folder=$1
shift
if [ -x "$folder/bin/python" ] && [ "$(cat "$folder/packages.txt" 2>/dev/null)" = "$*" ]; then
    exit
fi
echo "Installing $* in $folder"
${PYTHON:-python3} -m venv --clear "$folder"
"$folder/bin/python" -m pip install --quiet "$@"
echo "$*" >"$folder/packages.txt"
