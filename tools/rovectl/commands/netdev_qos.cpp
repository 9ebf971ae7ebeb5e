// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "commands/netdev_qos.hpp"

#include <algorithm>

#include "host/dcb.hpp"
#include "host/rdma.hpp"
#include "host/state.hpp"

namespace rovectl
{
namespace
{

// One QoS parameter of one netdev.
struct QosParam {
	// These numbers are saved in /run/rove and may be read by a later rovectl, so they must not
	// change.
	enum Kind : unsigned {
		pfc = 0,	     // the mask of priorities that have PFC
		dscp_priorities = 1, // the mask of priorities that DSCP `key` maps to
		vlan_pcp = 2,	     // the PCP that a VLAN gives to priority `key`
		dcbx = 3,	     // the NIC's DCBX mode
	};

	Kind kind = pfc;
	int netdev = 0; // ifindex
	unsigned key = 0;

	bool operator==(const QosParam &) const = default;
};

// Records that a device relies on a parameter, and what value to restore when none does.
struct QosClaim {
	int owner = 0; // the ifindex of the device's netdev
	QosParam param;
	unsigned original = 0;
};

// There is a file for each network namespace, with a claim on each line. The rovectl from before
// an upgrade may have written it, so its name and format must not change.
std::string claims_file()
{
	return fmt::format("loans-{}", namespace_cookie());
}

std::vector<QosClaim> read_claims()
{
	std::vector<QosClaim> claims;

	for (const std::string &line : read_state_file(claims_file())) {
		std::vector<unsigned> fields;

		for (const std::string &word : split(line, " "))
			fields.push_back(to_number(word).value_or(0));
		if (fields.size() == 5)
			claims.push_back({static_cast<int>(fields[0]),
					  {static_cast<QosParam::Kind>(fields[1]),
					   static_cast<int>(fields[2]), fields[3]},
					  fields[4]});
	}
	return claims;
}

void write_claims(Transaction &transaction, const std::vector<QosClaim> &claims)
{
	const Strings before = read_state_file(claims_file());
	Strings lines;

	lines.reserve(claims.size());
	for (const auto &[owner, param, original] : claims)
		lines.push_back(fmt::format("{} {} {} {} {}", owner,
					    static_cast<unsigned>(param.kind), param.netdev,
					    param.key, original));
	transaction.perform([&] { write_state_file(claims_file(), lines); },
			    [=] { write_state_file(claims_file(), before); });
}

unsigned read_param(const QosParam &param, const Netdev &netdev)
{
	if (param.kind == QosParam::vlan_pcp)
		return netdev.pcp.at(param.key);

	const Nic nic = read_nic(netdev).value_or(Nic{});
	unsigned mask = 0;

	if (param.kind == QosParam::dcbx)
		return nic.dcbx;
	for (const DscpRule rule : nic.rules)
		if (rule.dscp == param.key && rule.priority < priority_count)
			mask |= 1U << rule.priority;
	return param.kind == QosParam::pfc ? nic.pfc : mask;
}

// Adds the new rules before it deletes the old ones, because some drivers stop trusting DSCP when
// their last rule is deleted.
void write_dscp_rules(const QosParam &param, const Netdev &netdev, unsigned mask)
{
	for (const bool wanted : {true, false})
		for (uint8_t priority = 0; priority < priority_count; priority++)
			if ((mask >> priority & 1) == wanted &&
			    (read_param(param, netdev) >> priority & 1) != wanted)
				set_dscp_rule(netdev.name,
					      {static_cast<uint8_t>(param.key), priority}, wanted);
}

void write_param(const QosParam &param, const Netdev &netdev, unsigned value)
{
	if (param.kind == QosParam::pfc)
		set_pfc(netdev.name, value);
	else if (param.kind == QosParam::dscp_priorities)
		write_dscp_rules(param, netdev, value);
	else if (param.kind == QosParam::dcbx)
		set_dcbx(netdev.name, value);
	else
		set_pcp(netdev, param.key, value);
}

Change describe_change(const QosParam &param, const Netdev &netdev, unsigned from, unsigned to)
{
	if (param.kind == QosParam::vlan_pcp)
		return {fmt::format("{} PCP of priority {}", netdev.name, param.key),
			std::to_string(from), std::to_string(to)};
	if (param.kind == QosParam::dcbx)
		return {netdev.name + " DCBX mode", fmt::format("{:#x}", from),
			fmt::format("{:#x}", to)};
	return {param.kind == QosParam::pfc ?
			netdev.name + " PFC" :
			fmt::format("{} priority of DSCP {}", netdev.name, param.key),
		priorities_text(from), priorities_text(to)};
}

// Sets a parameter and returns its previous value. Does nothing if the netdev no longer exists.
unsigned change_param(Transaction &transaction, std::vector<Change> &changes, const QosParam &param,
		      unsigned value)
{
	const Netdevs netdevs;
	const Netdev *netdev = netdevs.find(param.netdev);
	const unsigned before = netdev ? read_param(param, *netdev) : value;

	if (!netdev || before == value)
		return before;

	const Change change = describe_change(param, *netdev, before, value);

	try {
		transaction.perform(
			[&] { write_param(param, *netdev, value); },
			[param, before, copy = *netdev] { write_param(param, copy, before); });
	} catch (const Error &error) {
		throw Error(fmt::format("cannot set {} to {}: {}", change.what,
					change.to.value_or(""), error.what()));
	}
	changes.push_back(change);
	return before;
}

// Sets a parameter on behalf of the device on `owner`. If another device set it first, the value
// saved then is still the original one.
void claim_param(Transaction &transaction, std::vector<Change> &changes, const Netdev &owner,
		 const QosParam &param, unsigned value)
{
	std::vector<QosClaim> claims = read_claims();
	unsigned original = change_param(transaction, changes, param, value);

	for (const QosClaim &claim : claims) {
		if (claim.param == param && claim.owner == owner.index)
			return;
		if (claim.param == param)
			original = claim.original;
	}
	claims.push_back({owner.index, param, original});
	write_claims(transaction, claims);
}

// Restores what `owner` has claimed and does not `keep`, the latest first.
void release_claims(Transaction &transaction, std::vector<Change> &changes, const Netdev &owner,
		    const std::vector<QosParam> &keep)
{
	const std::vector<QosClaim> claims = read_claims();
	const Netdevs netdevs;
	std::vector<QosClaim> kept = claims;
	const auto is_released = [&](const QosClaim &claim) {
		return claim.owner == owner.index &&
		       !std::count(keep.begin(), keep.end(), claim.param);
	};

	for (auto claim = claims.rbegin(); claim != claims.rend(); ++claim) {
		const auto has_same_param = [&](const QosClaim &other) {
			return other.param == claim->param;
		};
		// A claim counts only while its device exists, as a device can be deleted without
		// "rovectl down".
		const auto still_needs_it = [&](const QosClaim &other) {
			const Netdev *user = netdevs.find(other.owner);

			return has_same_param(other) && other.owner != owner.index && user &&
			       device_on(user->name);
		};

		if (is_released(*claim) &&
		    std::none_of(claims.begin(), claims.end(), still_needs_it)) {
			change_param(transaction, changes, claim->param, claim->original);
			std::erase_if(kept, has_same_param);
		}
	}
	std::erase_if(kept, is_released);
	write_claims(transaction, kept);
}

// The priorities that have PFC for other reasons than this device, such as FCoE.
unsigned others_pfc(const Netdev &owner, const Nic &nic)
{
	unsigned mask = nic.pfc;

	for (const QosClaim &claim : read_claims()) {
		if (claim.param != QosParam{QosParam::pfc, nic.index, 0})
			continue;
		if (claim.owner != owner.index)
			return nic.pfc;
		mask &= claim.original;
	}
	return mask;
}

} // namespace

Strings apply_netdev_qos(Transaction &transaction, std::vector<Change> &changes,
			 const Netdev &owner, const DeviceConfig &config,
			 const PacketMarking &marking)
{
	const bool is_lossless = config.number("lossless").value_or(0);
	const bool wants_pfc = config.number("pfc") != 0U;
	const unsigned dscp = marking.dscp, priority = marking.priority;
	const unsigned cnp_dscp = config.number("np_cnp_dscp").value_or(dscp);
	const std::vector<Nic> nics = nics_of(owner, Netdevs());
	std::vector<QosParam> claimed;
	const auto claim = [&](const QosParam &param, unsigned value) {
		claim_param(transaction, changes, owner, param, value);
		claimed.push_back(param);
	};
	Strings notes;

	// Without an egress map, a VLAN tags every packet with PCP 0, whatever its priority.
	if (owner.kind == "vlan" && is_lossless)
		for (const unsigned each :
		     {priority, config.number("np_cnp_prio").value_or(priority)})
			claim({QosParam::vlan_pcp, owner.index, each}, each);
	if (nics.empty() && wants_pfc)
		notes.push_back(quote(owner.name) + " has no DCB, so it goes without PFC");

	for (const Nic &nic : nics) {
		const unsigned mask =
			config.number("pfc").value_or(others_pfc(owner, nic) | 1U << priority);

		try {
			claimed.push_back({QosParam::dcbx, nic.index, 0});
			if (const auto mode = ieee_mode_for(nic); mode && mask)
				claim({QosParam::dcbx, nic.index, 0}, *mode);
			claim({QosParam::pfc, nic.index, 0}, mask);
		} catch (const Error &error) {
			throw explain_refusal(error, nic, Netdevs());
		}
		if (!mask || !is_lossless || !marking.trusts_dscp)
			continue;

		// The NIC needs DSCP rules to know which priority to pause for an untagged packet.
		try {
			claim({QosParam::dscp_priorities, nic.index, dscp}, 1U << priority);
			if (cnp_dscp != dscp)
				claim({QosParam::dscp_priorities, nic.index, cnp_dscp},
				      1U << config.number("np_cnp_prio").value_or(0));
		} catch (const Error &error) {
			notes.push_back(error.what() +
					std::string(", so PFC may work only on a VLAN"));
		}
	}
	// What "lossless" needed with earlier values is no longer wanted.
	if (config.find("lossless"))
		release_claims(transaction, changes, owner, claimed);
	return notes;
}

void restore_netdev_qos(Transaction &transaction, std::vector<Change> &changes, const Netdev &owner)
{
	release_claims(transaction, changes, owner, {});
}

std::vector<int> netdevs_with_qos_claims()
{
	std::vector<int> owners;

	for (const QosClaim &claim : read_claims())
		owners.push_back(claim.owner);
	return owners;
}

} // namespace rovectl
