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

# Shows that it runs real programs, and with the library of that prefix.
check_exec() {
    local prefix=$1 library output
    [[ $(uname -m) == x86_64 ]] || return 0
    library=$(find "$prefix" -name libibtwin_preload.so)
    readelf -d "$library" | grep NEEDED | grep -vE '\[(libc|libdl|ld-linux-x86-64)\.' &&
        fail "the preloaded library needs those"
    cc -o mailbox "$prefix/share/ibtwin/docs/lessons/mailbox.c" -libverbs
    output=$("$prefix/bin/ibtwin" exec --on h0 ./mailbox --on h1 './mailbox h0')
    holds "$output" '^h1\| The letter says "Meet at noon"'
    # LD_PRELOAD cannot hold such a path.
    cp -a "$prefix" "odd: place"
    "odd: place/bin/ibtwin" exec --on h0 ./mailbox --on h1 './mailbox h0' --quiet
    rm "$library"
    output=$("$prefix/bin/ibtwin" exec --on h0 true 2>&1) &&
        fail "it ran with a library from elsewhere"
    holds "$output" 'cannot find libibtwin_preload.so'
}

# Shows that the command under a prefix runs programs, and with the module of that prefix.
check_command() {
    local prefix=$1 module output damage
    "$prefix/bin/ibtwin" run "$prefix/share/ibtwin/scenarios/bugs/stale-rkey.json" --out out --quiet
    [[ -s out/completions.csv ]] || fail "no program ran"
    check_exec "$prefix"
    module=$(find "$prefix" -name libibtwin_actors.so)
    for damage in "truncate -s 0" rm; do
        $damage "$module"
        output=$("$prefix/bin/ibtwin" run out/scenario.json 2>&1) &&
            fail "it ran with a module from elsewhere"
        holds "$output" 'cannot load libibtwin_actors.so'
    done
}
