#!/usr/bin/env bash
# Install Home Assistant, Mosquitto, Python and uv into the rig's cache, and print its path.
# Does nothing until the pins change. Needs micromamba and a C++ compiler.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
cache=${HA_RIG_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/ha-rig}

# Rigs on different ports share the cache.
mkdir -p "$cache"
exec 9>"$cache/install.lock"
flock 9

if ! cmp -s "$here/requirements.txt" "$cache/installed.txt"; then
    echo "installing Home Assistant into $cache" >&2
    [ -x "$cache/base/bin/uv" ] || micromamba create -y -q -p "$cache/base" \
        -c conda-forge python=3.14.8 uv=0.12.21 mosquitto=2.0.20 >&2
    "$cache/base/bin/uv" venv -q --clear --python "$cache/base/bin/python" "$cache/ha"
    "$cache/base/bin/uv" pip install -q --compile-bytecode --python "$cache/ha" -r "$here/requirements.txt"
    cp -f "$here/requirements.txt" "$cache/installed.txt"
fi

if ! cmp -s "$here/requirements-hue.txt" "$cache/aiohue/installed.txt"; then
    rm -rf "$cache/aiohue"
    "$cache/base/bin/uv" pip install -q --compile-bytecode --python "$cache/ha" --no-deps \
        --target "$cache/aiohue" -r "$here/requirements-hue.txt"
    cp -f "$here/requirements-hue.txt" "$cache/aiohue/installed.txt"
fi

echo "$cache"
