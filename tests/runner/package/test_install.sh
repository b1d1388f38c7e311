#!/usr/bin/env bash
# Installs, moves the prefix, and uses it from another folder.
# Usage: test_install.sh CMAKE BUILD LIBDIR CC [CFLAG]...
cmake=$1 build=$2 libdir=$3 cc=$4
shift 4
here=$(dirname -- "$(readlink -f -- "$0")")
# shellcheck source=tests/runner/package/common.sh
. "$here/common.sh"

"$cmake" --install "$build" --prefix "$PWD/first" >/dev/null
mv first moved
prefix=$PWD/moved
libraries=$prefix/$libdir
examples=$prefix/share/ibtwin/examples

# The second packet is damaged, the third draws a NAK, and the Write goes on from the second.
recovery='RDMA_WRITE_FIRST 0
RDMA_WRITE_MIDDLE 1 (lost)
RDMA_WRITE_LAST 2
ACKNOWLEDGE 1
RDMA_WRITE_MIDDLE 1
RDMA_WRITE_LAST 2
ACKNOWLEDGE 2
SUCCESS'

check_programs() {
    "$1/rpc"
    diff <("$1/two_qps" || echo failed) - <<<"$recovery"
}

mkdir by_pkg_config
for pair in rpc:ibtwin two_qps:ibtwin-transport; do
    read -ra flags <<<"$(PKG_CONFIG_LIBDIR=$libraries/pkgconfig pkg-config --cflags --libs "${pair#*:}")"
    "$cc" "$@" "$examples/example_${pair%:*}.c" "${flags[@]}" -Wl,-rpath,"$libraries" \
        -o "by_pkg_config/${pair%:*}"
done
check_programs by_pkg_config

"$cmake" -S "$here/consumer" -B by_cmake -DCMAKE_PREFIX_PATH="$prefix" -DEXAMPLES="$examples" \
    -DCMAKE_C_COMPILER="$cc" -DCMAKE_C_FLAGS="$*" >/dev/null
"$cmake" --build by_cmake >/dev/null
check_programs by_cmake

# A library exports its own prefix and nothing else, and the core needs only the C library.
for pair in ibtwin:ibtwin_ ibtwin-transport:ibtwin_transport_; do
    library=$libraries/lib${pair%:*}.so
    holds "$(readelf -d "$library")" "SONAME.*\[lib${pair%:*}\.so\.0\]"
    nm -D --defined-only "$library" | grep -v " ${pair#*:}" && fail "$library exports those"
done
readelf -d "$libraries/libibtwin-transport.so" | grep NEEDED | grep -vE '\[lib(c|asan|ubsan)\.' &&
    fail "the core needs those"

# Every usage line and option of the help is in the man page.
manual=$(sed -e 's/\\-/-/g' -e "s/\\\\(aq/'/g" "$prefix/share/man/man1/ibtwin.1")
commands=$("$prefix/bin/ibtwin" help | sed -n '/^Commands:/,/^$/s/^  \([a-z_]*\).*/\1/p')
holds "$commands" '^calibrate$'
for command in $commands; do
    while read -r line; do
        grep -qF -- "$line" <<<"$manual" || fail "the man page lacks: $line"
    done < <("$prefix/bin/ibtwin" help "$command" | sed -E '/^Options:/d; s/^Usage: //; s/  +/\n/g')
done
if command -v groff >/dev/null; then
    groff -man -ww -z -Tutf8 "$prefix/share/man/man1/ibtwin.1" 2>&1 | grep . && fail "groff warns"
fi

check_command "$prefix"
by_cmake/rpc >/dev/null 2>&1 && fail "libibtwin ran with a module from elsewhere"
echo passed
