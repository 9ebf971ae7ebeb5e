#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only OR MIT
# Prints "#define HAVE_<NAME>" if probes/<name>.c compiles, and nothing if the
# kernel lacks what it tries. Any other failure ends the build: a wrong answer
# could make a module that loads and then misbehaves.
#
# usage: probe.sh PROBE COMPILER [FLAG]...
probe=$1
name=$(basename "$probe" .c)
shift
# Only a mismatch counts, even in a build that makes every warning an error.
set -- "$@" -fsyntax-only -Wno-error -Werror=implicit-function-declaration \
	-Werror=incompatible-pointer-types -Werror=int-conversion

if errors=$("$@" "$probe" 2>&1); then
	echo "#define HAVE_$name" | sed 's/HAVE_.*/\U&/'
	exit 0
fi

# The compiler must have objected to the probe, and not to the headers that it includes.
if ! echo "$errors" | grep -qF "$name.c:" ||
	! errors=$(grep '^#include' "$probe" | "$@" -x c - 2>&1); then
	printf '%s\n' "$errors" "rove: cannot probe this kernel for $name; see the error above" >&2
	exit 1
fi
if [ "$name" = baseline ]; then
	echo "rove: this kernel is too old; rove needs Linux 6.1, or a vendor's backport of it" >&2
	exit 1
fi
