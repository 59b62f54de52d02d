# shellcheck shell=bash
# Sourced by the scripts beside it. Moves to the repository's root.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

fail() {
    echo "${0##*/}: $*" >&2
    exit 2
}

# A top-level value of the add-on's manifest.
manifest() { sed -n "s/^$1: \"\{0,1\}\([^\"]*\)\"\{0,1\}$/\1/p" addon/config.yaml; }

# Takes Home Assistant's name for an architecture, and sets what Rust and Docker call it.
# shellcheck disable=SC2034 # the callers use them
choose_arch() {
    arch=$1
    case $arch in
        aarch64) target=aarch64-unknown-linux-musl platform=linux/arm64 ;;
        amd64) target=x86_64-unknown-linux-musl platform=linux/amd64 ;;
        *) fail "the architecture is aarch64 or amd64, not \"$arch\"" ;;
    esac
}
