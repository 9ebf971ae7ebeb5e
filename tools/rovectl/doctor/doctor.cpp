// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "doctor/doctor.hpp"

#include <algorithm>
#include <map>

#include <infiniband/verbs.h>
#include <net/if_arp.h>
#include <rove/abi.h>
#include <rove/version.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "commands/status.hpp"
#include "commands/why.hpp"
#include "doctor/config_check.hpp"
#include "doctor/ip_stack.hpp"
#include "doctor/nat.hpp"
#include "doctor/path.hpp"
#include "doctor/tuning.hpp"
#include "host/modules.hpp"
#include "host/obstacles.hpp"

namespace rovectl
{
namespace
{

constexpr const char *reload_command = "rmmod rove && modprobe rove && rovectl apply";
constexpr rlim_t useless_memlock = 64 << 10, ample_memlock = 1 << 30;
constexpr unsigned usual_payload = 1024;

struct CounterHint {
	const char *counter;
	const char *meaning;
	const char *fix; // {0} is the device, {1} its netdev and {2} its address
};

constexpr auto counter_hints = std::to_array<CounterHint>({
	{"req_transport_retries_exceeded",
	 "requests got no answer; the peer is gone, a firewall blocks UDP port 4791, or large "
	 "packets are lost",
	 "rovectl doctor PEER; nft list ruleset"},
	{"req_rnr_retries_exceeded", "the peer's program had no receive posted for too long",
	 "rovectl qps    # on the peer"},
	{"rx_icrc_encapsulated",
	 "packets were changed on their way: by NAT, as from a container on a bridge, or else by a "
	 "bad cable or the sender's offloads",
	 "rovectl doctor {2}    # on the sender"},
	{"rx_malformed", "packets to UDP port 4791 were not RoCE", "tcpdump -ni {1} udp port 4791"},
	{"rx_bad_pkey", "a peer uses a partition key other than 0xffff",
	 "tcpdump -ni {1} udp port 4791"},
	{"tx_local_drops",
	 "this host dropped packets: a firewall, no route, a full queue, or a path MTU above the "
	 "netdev's",
	 "nft list ruleset; tc -s qdisc show dev {1}"},
	{"rx_no_gid",
	 "packets came for an address that is not this device's, or by the wrong netdev",
	 "rovectl gids {0}; tcpdump -ni {1} udp port 4791"},
	{"train_fallbacks", "a path does not carry segmented trains, which costs a retry each time",
	 "rovectl set {0} segmentation=off"},
});

// The devices on this namespace's netdevs or, in a container on a macvlan or a VLAN, the host's
// that have its addresses.
std::vector<Device> serving_devices(const Netdevs &netdevs)
{
	std::vector<Device> devices = local_rove_devices();

	if (devices.empty())
		for (const Device &device : visible_devices(""))
			// Another namespace may have the same address, but rove then has no socket
			// here.
			if (best_gid(device, netdevs) && port_conflict())
				devices.push_back(device);
	return devices;
}

class Doctor
{
public:
	void check_host();
	void check_devices();

	const Netdevs netdevs;
	const std::vector<Device> devices = serving_devices(netdevs);
	Findings findings;

private:
	void add_finding(Finding::Level level, const char *check, const std::string &cause,
			 const std::string &fix = "")
	{
		findings.push_back({level, check, subject_, cause, fix});
	}

	void check_module();
	void check_memlock();
	void check_without_devices();
	bool check_node(const std::string &node, const char *module);
	void check_provider(const Device &device);
	void check_link(const Netdev &netdev);
	void check_address(const Device &device, const Netdev &netdev);
	void check_exposure(const Device &device);
	void check_priority(const Device &device, const Netdev &netdev);
	void check_counters(const Device &device);
	void check_journal(const Device &device);

	const char *adding_command() const
	{
		return config_.adds_device ? "rovectl apply" : "rovectl up NETDEV";
	}

	const ConfigReport config_ = diagnose_config();
	std::string subject_;
};

void Doctor::check_module()
{
	const auto version = read_value("/sys/module/rove/version");

	if (!version && is_installed("rove"))
		add_finding(Finding::fault, "module", "it is not loaded", adding_command());
	else if (!version)
		add_finding(Finding::fault, "module", "it is not installed for the running kernel",
			    "apt install linux-headers-$(uname -r) rove-dkms");
	else if (*version != ROVE_VERSION)
		add_finding(Finding::warning, "module",
			    "version " + *version + " is loaded, and rovectl is " ROVE_VERSION,
			    reload_command);
	else
		add_finding(Finding::ok, "module", "version " + *version);
}

void Doctor::check_memlock()
{
	rlimit limit{};

	getrlimit(RLIMIT_MEMLOCK, &limit);
	if (limit.rlim_cur >= ample_memlock) {
		add_finding(Finding::ok, "memlock", "programs may register 1 GiB or more");
		return;
	}
	// RLIMIT_MEMLOCK does not apply to root, so for root it is never more than a warning.
	add_finding(geteuid() && limit.rlim_cur <= useless_memlock ? Finding::fault :
								     Finding::warning,
		    "memlock",
		    fmt::format("a program that is not root's may register only {} KiB of memory",
				limit.rlim_cur >> 10),
		    "echo '* - memlock unlimited' >/etc/security/limits.d/rdma.conf    # and log "
		    "in again");
}

bool Doctor::check_node(const std::string &node, const char *module)
{
	constexpr mode_t for_all = S_IROTH | S_IWOTH;
	const std::string path = "/dev/infiniband/" + node;
	struct stat status {
	};

	if (stat(path.c_str(), &status) && errno == ENOENT) {
		add_finding(Finding::fault, "permissions", path + " does not exist",
			    is_loaded(module) ? container_command :
						std::string("modprobe ") + module);
		return false;
	}

	const bool is_open = access(path.c_str(), R_OK | W_OK) == 0;

	if (!is_open)
		add_finding(Finding::fault, "permissions", "this user may not open " + path,
			    "chmod a+rw " + path);
	else if ((status.st_mode & for_all) != for_all)
		add_finding(Finding::warning, "permissions", "some users may not open " + path,
			    "chmod a+rw " + path);
	else
		add_finding(Finding::ok, "permissions", "anybody may open " + path);
	return is_open;
}

void Doctor::check_without_devices()
{
	if (const auto conflict = port_conflict())
		add_finding(Finding::fault, "port", conflict->what(), conflict->fix);
	add_finding(Finding::fault, "device",
		    "no netdev of this network namespace has a rove device", adding_command());
}

void Doctor::check_host()
{
	const Netdev *loopback = netdevs.find(1);

	findings = config_.findings;
	check_module();
	check_memlock();

	auto nat = diagnose_nat(netdevs);

	// In a container on a bridge, a device would not help.
	if (nat && devices.empty())
		nat->level = Finding::fault;
	if (nat)
		findings.push_back(*nat);
	else if (devices.empty())
		check_without_devices();
	if (devices.empty())
		return;
	// There is nothing to test: a device cannot exist unless rove has bound the port.
	add_finding(Finding::ok, "port", "rove holds UDP port 4791");
	check_node("rdma_cm", "rdma_ucm");
	if (loopback && !loopback->is_up)
		add_finding(Finding::warning, "link",
			    "lo is down, so programs of this host cannot find each other by TCP",
			    "ip link set " + quote(loopback->name) + " up");
}

// Opens the device through libibverbs, as a program would. Returns 0, ENODEV if libibverbs does not
// list the device, or another errno.
int try_to_open(const Device &device)
{
	ibv_device **list = ibv_get_device_list(nullptr);
	int error = ENODEV;

	for (ibv_device **each = list; each && *each; each++) {
		if (device.name != ibv_get_device_name(*each))
			continue;

		ibv_context *context = ibv_open_device(*each);

		error = context ? ibv_close_device(context) : errno;
	}
	if (list)
		ibv_free_device_list(list);
	return error;
}

void Doctor::check_provider(const Device &device)
{
	const auto node = verbs_node(device);

	if (!node) {
		add_finding(Finding::fault, "provider", "the kernel offers programs no verbs",
			    "modprobe ib_uverbs");
		return;
	}
	if (!check_node(node->name, "ib_uverbs"))
		return;

	if (node->abi != ROVE_ABI_VERSION) {
		add_finding(Finding::fault, "provider",
			    fmt::format("the loaded module has ABI version {}, and the provider of "
					"rove " ROVE_VERSION " has {}",
					node->abi, ROVE_ABI_VERSION),
			    reload_command);
		return;
	}

	const int error = try_to_open(device);

	if (error == ENODEV || error == EPROTO)
		add_finding(Finding::fault, "provider",
			    "libibverbs cannot use the device: rove's provider is missing, or of "
			    "another version",
			    "apt install --reinstall rove-provider");
	else if (error)
		add_finding(Finding::fault, "provider",
			    os_error("libibverbs cannot open the device", error).what(),
			    "strace -e openat,ioctl ibv_devinfo -d " + quote(device.name));
	else
		add_finding(Finding::ok, "provider", fmt::format("ABI version {}", node->abi));
}

void Doctor::check_link(const Netdev &netdev)
{
	const unsigned payload = roce_mtu(netdev.mtu);
	const std::string name = quote(netdev.name);
	const auto fault = link_fault(netdev);

	if (fault) {
		add_finding(Finding::fault, netdev.is_up && netdev.has_carrier ? "mtu" : "link",
			    fault->what(), fault->fix);
		return;
	}
	if (netdev.type == ARPHRD_ETHER)
		add_finding(Finding::ok, "link", name + " is up");
	else
		add_finding(Finding::warning, "link",
			    name + " is not Ethernet, so rdma_cm cannot use it",
			    "ip link add vxlan0 type vxlan id 1 dstport 4789 remote PEER dev " +
				    name + "    # and use that");
	if (payload < usual_payload)
		add_finding(
			Finding::warning, "mtu",
			fmt::format(
				"{}'s MTU of {} allows packets of {} bytes, and many programs ask "
				"for {}",
				name, netdev.mtu, payload, usual_payload),
			"ip link set " + name + " mtu 1500");
	else
		add_finding(Finding::ok, "mtu",
			    fmt::format("{} allows packets of {} bytes", netdev.mtu, payload));
}

void Doctor::check_address(const Device &device, const Netdev &netdev)
{
	const auto gid = best_gid(device, netdevs);
	const Error missing = address_fault(netdev);

	if (gid && gid->address.is_link_local())
		add_finding(Finding::warning, "address",
			    quote(netdev.name) + " has only a link-local address", missing.fix);
	else if (gid)
		add_finding(Finding::ok, "address",
			    fmt::format("{} has GID index {}", gid->address.text(), gid->index));
	else if (netdev.is_up)
		add_finding(Finding::fault, "address", missing.what(), missing.fix);
}

// The doctor cannot tell what a firewall would do, so it warns even if there is one.
void Doctor::check_exposure(const Device &device)
{
	for (const Gid &gid : list_gids(device))
		if (gid.version == 2 && gid.address.is_public() && is_usable(gid, device, netdevs))
			add_finding(
				Finding::warning, "exposure",
				gid.address.text() +
					" is a public address, so anybody can connect to an "
					"RDMA listener, unless a firewall admits only its peers",
				"nft list table inet rove    # security.md has the rules");
}

void Doctor::check_priority(const Device &device, const Netdev &netdev)
{
	const unsigned priority = status_of(device).priority();

	if (netdev.pcp.at(priority) != priority)
		add_finding(Finding::warning, "priority",
			    fmt::format("{} tags the packets of priority {} with PCP {}",
					quote(netdev.name), priority, netdev.pcp.at(priority)),
			    fmt::format("ip link set {0} type vlan egress-qos-map {1}:{1}",
					quote(netdev.name), priority));
}

// A counter shows that something went wrong earlier, not that it still does, so it is only a
// warning.
void Doctor::check_counters(const Device &device)
{
	const size_t before = findings.size();
	const auto gid = best_gid(device, netdevs);
	const std::string address = gid ? gid->address.text() : "ADDRESS";

	for (const Counter &counter : counters_since_cleared(device))
		for (const CounterHint &hint : counter_hints)
			if (counter.value && counter.name == hint.counter)
				add_finding(Finding::warning, "counters",
					    fmt::format("{} is {}: {}", counter.name, counter.value,
							hint.meaning),
					    fmt::format(fmt::runtime(hint.fix), quote(device.name),
							quote(device.netdev), address));
	if (findings.size() == before)
		add_finding(Finding::ok, "counters", "no errors");
}

// The latest failure of each reason, since the counters were cleared.
void Doctor::check_journal(const Device &device)
{
	const uint64_t since_ns = time_of_clearing(device);
	std::map<std::string, Failure> latest;

	for (const Failure &failure : read_failures({device.name}))
		if (failure.time_ns > since_ns && !failure.is_probe && !failure.device.empty())
			latest[failure.reason] = failure;
	for (const auto &[reason, failure] : latest)
		add_finding(Finding::warning, "why", failure.message + " (" + reason + ")",
			    "rovectl why " + quote(device.name));
	if (!read_value(device.file("inject")).value_or("").empty())
		add_finding(Finding::warning, "inject", "it has rules that cause faults on purpose",
			    "rovectl inject " + quote(device.name) + " --clear");
}

void Doctor::check_devices()
{
	for (const Device &device : devices) {
		subject_ = device.name;
		check_provider(device);
		if (!device.in_this_netns) {
			add_finding(Finding::ok, "device",
				    "it serves this network namespace from another");
			check_address(
				device,
				netdevs.get(best_gid(device, netdevs).value_or(Gid{}).netdev));
			continue;
		}

		const Netdev &netdev = netdevs.get(device.netdev);

		check_link(netdev);
		check_address(device, netdev);
		check_exposure(device);
		for (const Finding &finding : diagnose_ip_stack(device, netdevs))
			findings.push_back(finding);
		for (const Finding &finding : diagnose_tuning(device, netdevs))
			findings.push_back(finding);
		if (netdev.kind == "vlan")
			check_priority(device, netdev);
		if (const auto conflict = device_conflict(netdev.name))
			add_finding(Finding::fault, "rival", conflict->what(), conflict->fix);
		else
			add_finding(Finding::ok, "rival",
				    "no other RoCE device is on " + quote(netdev.name));
		check_counters(device);
		if (exists(device.file("inject")))
			check_journal(device);
	}
}

} // namespace

Findings run_doctor(const std::string &peer)
{
	Doctor doctor;

	doctor.check_host();
	doctor.check_devices();
	if (!peer.empty() && !(doctor.devices.empty() && diagnose_nat(doctor.netdevs)))
		for (const Finding &finding : diagnose_path(peer, doctor.devices, doctor.netdevs))
			doctor.findings.push_back(finding);
	return doctor.findings;
}

} // namespace rovectl
