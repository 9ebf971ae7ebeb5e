# SPDX-License-Identifier: GPL-2.0-only OR MIT
# shellcheck shell=bash disable=SC2154 # ./init sources this, and has the settings
# Makes the lab's hosts and their switch. A host is a network namespace, a host name and a boot ID.
#
# The kernel's NVMe-oF and SRP work only in the first network namespace. So with $storage, hosts 1
# and 2 have their netdevs there, and routing rules send their packets through the switch.

ip=/run/lab/ip
own_number=254
numbers=() isolated=()
for ((number = 1; number <= hosts; number++)); do
	numbers+=("$number")
	[[ -n $storage && $number -le 2 ]] || isolated+=("$number")
done

# Runs a command once in each network namespace that has a device.
on_each_host() {
	local number
	"$@"
	for number in "${isolated[@]}"; do
		$ip netns exec "host$number" "$@"
	done
}

# Makes netdev $2 of host number $1, with the further options $3.
link_of() {
	echo "link add $2 ${3:-} mtu $mtu type veth peer name port$1 netns switch mtu $mtu"
}

install_commands() {
	local real
	real=$(type -P ip)
	busybox mkdir -p /run/lab/bin /run/lab/uts /run/lock "${numbers[@]/#//etc/netns/host}"
	cp "$real" $ip
	cp "$here/ip" "$real"
	ln -s "$here/ssh" /run/lab/bin
	[ ! -d /sys/kernel/config ] || busybox mount -t configfs configfs /sys/kernel/config
}

make_switch() {
	local number limit
	install_commands
	# Programs take the first device that they find, so each host sees only its own.
	rdma system set netns exclusive
	# All namespaces share one table of neighbours.
	for limit in /proc/sys/net/ipv[46]/neigh/default/gc_thresh[123]; do
		echo 16384 >"$limit"
	done
	{
		printf 'netns add %s\n' switch "${isolated[@]/#/host}"
		link_of $own_number eth0
		for number in "${isolated[@]}"; do
			link_of "$number" eth0 "netns host$number"
		done
		[ -z "$storage" ] || { link_of 1 eth1 && link_of 2 eth2; }
	} | $ip -batch -
	{
		echo "link add name fabric up mtu $mtu type bridge mcast_snooping 0"
		printf 'link set port%s addrgenmode none master fabric up\n' "${numbers[@]}" $own_number
	} | $ip -n switch -batch -
	[ -z "$netem" ] || printf "qdisc add dev port%s root netem limit 10000 ${netem//%/%%}\n" \
		"${numbers[@]}" $own_number | tc -n switch -batch -
}

# Runs in the namespaces of host number $1, whose netdev is $2 and whose name is $3.
start_host() {
	local mac link_local
	printf -v mac 02:00:00:00:00:%02x "$1"
	printf -v link_local fe80::ff:fe00:%x "$1"
	echo "$3" >/proc/sys/kernel/hostname
	$ip -batch - <<-END
		link set lo up
		link set $2 address $mac addrgenmode none up
		address add 192.0.2.$1/24 dev $2
		address add $link_local/64 dev $2 nodad
	END
	# The kernel then cuts each train into frames once rove has sent it, as a NIC would.
	[ -z "$netem$capture" ] || ethtool -K "$2" tso off gso off tx-udp-segmentation off tx off
	# shellcheck disable=SC2086 # there may be several, or none
	rovectl up "$2" --name "rove$(($1 % own_number))" $strict
}

# "ip netns exec" mounts each file of /etc/netns/NAME over its namesake in /etc, and follows links.
# UCX and libfabric take hosts with one boot ID for one host, and would bypass the link.
name_hosts() {
	local number id
	ln -sf /proc/sys/kernel/random/boot_id /etc/boot_id
	rm -f /etc/hostname
	echo lab >/etc/hostname
	echo "192.0.2.$own_number lab" >>/etc/hosts
	for number in "${numbers[@]}"; do
		read -r id </proc/sys/kernel/random/uuid
		echo "$id" >"/etc/netns/host$number/boot_id"
		echo "host$number" >"/etc/netns/host$number/hostname"
		echo "192.0.2.$number host$number" >>/etc/hosts
		: >"/run/lab/uts/host$number"
	done
}

route_storage_through_the_switch() {
	echo 1 >/proc/sys/net/ipv4/conf/all/accept_local
	echo 1 >/proc/sys/net/ipv4/conf/all/arp_ignore
	$ip -batch - <<-END
		route add 192.0.2.2 dev eth1 src 192.0.2.1 table 101
		route add 192.0.2.1 dev eth2 src 192.0.2.2 table 102
		rule add pref 10 iif lo to 192.0.2.2 table 101
		rule add pref 10 iif lo to 192.0.2.1 table 102
		rule add pref 100 table local
		rule del pref 0
	END
}

make_hosts() {
	local number enter netdev
	name_hosts
	export -f start_host
	export ip netem capture strict own_number
	start_host $own_number eth0 lab
	for number in "${numbers[@]}"; do
		enter=("$ip" netns exec "host$number") netdev=eth0
		[ -e "/run/netns/host$number" ] || enter=() netdev=eth$number
		unshare --uts="/run/lab/uts/host$number" "${enter[@]}" \
			bash -ec "start_host $number $netdev host$number"
	done
	if [ -n "$storage" ]; then
		route_storage_through_the_switch
		# On a real host, udev loads these.
		modprobe -a loop sd_mod
	fi
}
