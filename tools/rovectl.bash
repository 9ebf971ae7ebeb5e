# SPDX-License-Identifier: GPL-2.0-only OR MIT
# shellcheck shell=bash
# Completion for rovectl. Flags and settings come from the program itself.

_rovectl_devices() {
	local file
	for file in /sys/class/infiniband/*/netns_cookie; do
		[ ! -e "$file" ] || basename "${file%/*}"
	done
}

_rovectl_words() {
	local command=$1 previous=$2 current=$3 operands=$4
	case $previous in
	--trust) echo dscp pcp; return ;;
	--dcqcn) echo on off; return ;;
	--netdev) ls /sys/class/net; return ;;
	esac
	case $command:$operands:$current in
	*:*:-*) "$5" ${command:+"$command"} --help | grep -oE -- '--[a-z-]+' ;;
	:*) echo up down set apply show gids qps counters why inject doctor exporter ;;
	up:0:* | down:0:*) ls /sys/class/net ;;
	set:0:* | show:0:* | gids:0:* | qps:0:* | counters:0:* | why:0:* | inject:0:*) _rovectl_devices ;;
	inject:*)
		echo drop delay reorder duplicate corrupt ecn refuse fail fail_recv rnr cq_overrun
		echo reject no_answer partition port_down device_fatal
		echo after by count errno for nth opcode peer pid qpn seed share
		;;
	set:*)
		echo name lossless dscp priority dcqcn pfc
		"$5" show --all | awk '/^ +[a-z0-9_]+ / && $1 != "state" { print $1 }'
		;;
	doctor:0:*) compgen -A hostname ;;
	apply:*) compgen -f -- "$current" ;;
	esac
}

_rovectl() {
	local word command='' operands=0
	for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
		if [[ $word == -* ]]; then
			continue
		elif [ -z "$command" ]; then
			command=$word
		else
			operands=$((operands + 1))
		fi
	done
	# Not "compgen -W", which would run what a name has in backquotes.
	COMPREPLY=()
	while read -r word; do
		[[ $word != "$2"* ]] || COMPREPLY+=("$(printf %q "$word")")
	done < <(_rovectl_words "$command" "$3" "$2" "$operands" "$1" 2>/dev/null | tr ' ' '\n')
}

complete -F _rovectl rovectl
