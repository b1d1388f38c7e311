# shellcheck shell=bash
# Leaves the test in an empty folder, which goes when it ends.
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf -- "$scratch"' EXIT
cd -- "$scratch"

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# holds TEXT PATTERN
holds() {
    grep -qE -- "$2" <<<"$1" || fail "no line matches $2 in: $1"
}

# Shows that the command under a prefix runs programs, and with the module of that prefix.
check_command() {
    local prefix=$1 module output damage
    "$prefix/bin/ibtwin" run "$prefix/share/ibtwin/scenarios/bugs/stale-rkey.json" --out out --quiet
    [[ -s out/completions.csv ]] || fail "no program ran"
    module=$(find "$prefix" -name libibtwin_actors.so)
    for damage in "truncate -s 0" rm; do
        $damage "$module"
        output=$("$prefix/bin/ibtwin" run out/scenario.json 2>&1) &&
            fail "it ran with a module from elsewhere"
        holds "$output" 'cannot load libibtwin_actors.so'
    done
}
