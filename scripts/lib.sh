# SPDX-License-Identifier: GPL-2.0-only OR MIT
# shellcheck shell=bash
# Shared by the scripts in this folder and below it.

# A failure inside $(...) must end the script too.
shopt -s inherit_errexit

TOP=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
CACHE=${ROVE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/rove}
export TOP CACHE

say() {
	printf '==> %s\n' "$*" >&2
}

die() {
	printf '%s: %s\n' "${0##*/}" "$*" >&2
	exit 1
}

as_root() {
	if [ "$(id -u)" -eq 0 ]; then
		"$@"
	elif command -v sudo >/dev/null; then
		sudo "$@"
	else
		die "this needs root and there is no sudo: $*"
	fi
}

# Has "$2... FOLDER" fill the cache's folder $1, unless it has done so before, and prints FOLDER.
cached() {
	local dir=$CACHE/$1
	shift
	mkdir -p "$CACHE"
	(
		flock 9
		[ ! -e "$dir/.complete" ] || exit 0
		rm -rf "$dir"
		mkdir "$dir"
		"$@" "$dir" >&2
		touch "$dir/.complete"
	) 9>"$dir.lock"
	echo "$dir"
}
