#!/usr/bin/env bash
# Usage: with.sh comfyui|libraries|llmcompressor|vllm SCRIPT [ARGUMENT...]
# Runs a script with a runtime that is too large for the tests, installing it apart from them the first time.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
runtime=$1
shift
folder=${XDG_CACHE_HOME:-$HOME/.cache}/ingot/$runtime
python=$("$here/../../dev" python -c 'import sys; print(sys.executable)')

pins=$here/$runtime-requirements.txt
if ! cmp -s "$pins" "$folder/requirements.txt"; then
    "$python" -m pip install --quiet --no-deps --upgrade --target "$folder" -r "$pins"
    cp "$pins" "$folder/requirements.txt"
fi
PYTHONPATH=$here/../support:$folder exec "$python" "$@"
