#!/usr/bin/env bash
# Makes the .deb and looks inside. Usage: test_deb.sh CPACK BUILD LIBDIR
cpack=$1 build=$2 libdir=$3
here=$(dirname -- "$(readlink -f -- "$0")")
# shellcheck source=tests/runner/package/common.sh
. "$here/common.sh"

if ! hash dpkg-deb dpkg-shlibdeps file; then
    echo "SKIPPED: a .deb needs dpkg-dev and file"
    exit 77
fi
"$cpack" --config "$build/CPackConfig.cmake" -B "$PWD"

# SimGrid is only opened at run time, so it is the one that could be missed.
depends=$(dpkg-deb --field ibtwin_*.deb Depends)
for library in libc6 libcjson libgsl libsimgrid; do
    holds "$depends" "(^|, )$library"
done
holds "$(dpkg-deb --info ibtwin_*.deb shlibs)" '^libibtwin-transport 0 ibtwin '
holds "$(dpkg-deb --info ibtwin_*.deb postinst)" ldconfig
dpkg-deb --contents ibtwin_*.deb | grep -vE '^(l.{9}|.{5}-..-.) root/root .* \./usr/' &&
    fail "those are outside /usr, or not root's alone to write"

dpkg-deb --extract ibtwin_*.deb root
for file in "$libdir"/{libibtwin{,-transport}.so{,.0},pkgconfig/ibtwin{,-transport}.pc} \
    "$libdir"/cmake/ibtwin/ibtwinConfig{,Version}.cmake \
    share/{man/man1/ibtwin.1,doc/ibtwin/copyright,ibtwin/{README.md,scenario.schema.json}}; do
    [[ -s root/usr/$file ]] || fail "it lacks $file"
done
project=$here/../../..
diff -r "$project/include" root/usr/include
diff -r "$project/docs" root/usr/share/ibtwin/docs
diff -r -x '*.cmake' "$project/scenarios" root/usr/share/ibtwin/scenarios
check_command "$PWD/root/usr"
echo passed
