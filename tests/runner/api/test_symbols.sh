#!/bin/sh
# The libraries must not be able to print, exit or take the caller's signals away. __assert_fail is
# allowed: assertions guard invariants, and no input may reach one.
# Usage: test_symbols.sh NM LIBRARY...
set -eu
nm=$1
shift
ending='_?exit|_Exit|quick_exit|abort|raise|kill|signal|v?errx?|error|error_at_line'
printing='stdin|stdout|stderr|(__)?v?d?printf(_chk)?|puts|putchar|perror|psignal|v?warnx?|v?syslog'
streams='_ZSt4(cout|cerr|clog)'
status=0
for library; do
    symbols=$("$nm" -D --undefined-only "$library")
    [ -n "$symbols" ]
    if echo "$symbols" | grep -E " ($ending|$printing|$streams)(@|\$)"; then
        echo "$library must not use the above"
        status=1
    fi
done
exit $status
