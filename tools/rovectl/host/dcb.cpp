// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "host/dcb.hpp"

#include <linux/dcbnl.h>
#include <linux/rtnetlink.h>

#include "host/ethtool.hpp"
#include "host/netlink.hpp"

namespace rovectl
{
namespace
{

struct DcbRequest : Request {
	DcbRequest(uint8_t command, const std::string &nic)
	    : Request(NETLINK_ROUTE, command == DCB_CMD_IEEE_GET ? RTM_GETDCB : RTM_SETDCB)
	{
		header<dcbmsg>().cmd = command;
		put(DCB_ATTR_IFNAME, nic);
	}
};

Attribute read_settings(const std::string &nic)
{
	return DcbRequest(DCB_CMD_IEEE_GET, nic)
		.send_for_reply("cannot read the DCB settings of " + quote(nic))
		.after(sizeof(dcbmsg));
}

Attribute read_ieee_settings(const std::string &nic)
{
	return read_settings(nic)[DCB_ATTR_IEEE];
}

// The netlink ACK reports success even if the driver refused. The driver's errno is in the reply.
void send_dcb_change(Request &request, const std::string &what)
{
	if (const auto error =
		    request.send_for_reply(what).after(sizeof(dcbmsg))[DCB_ATTR_IEEE].as<int8_t>())
		throw os_error(what, -error);
}

bool is_under(const Netdev &lower, const Netdev &upper)
{
	return lower.index != upper.index &&
	       (lower.index == upper.lower ||
		(lower.master == upper.index && upper.kind == "bond"));
}

} // namespace

std::optional<Nic> read_nic(const Netdev &netdev)
{
	Attribute all;

	try {
		all = read_settings(netdev.name);
	} catch (const Error &error) {
		if (error.code != EOPNOTSUPP)
			throw;
	}

	const Attribute settings = all[DCB_ATTR_IEEE];

	if (!settings[DCB_ATTR_IEEE_PFC])
		return std::nullopt;

	Nic nic{netdev.name,
		netdev.index,
		settings[DCB_ATTR_IEEE_PFC].as<ieee_pfc>().pfc_en,
		{},
		all[DCB_ATTR_DCBX].as<uint8_t>()};

	for (const Attribute &entry : settings[DCB_ATTR_IEEE_APP_TABLE].children())
		if (const auto app = entry.as<dcb_app>(); app.selector == IEEE_8021QAZ_APP_SEL_DSCP)
			nic.rules.push_back({static_cast<uint8_t>(app.protocol), app.priority});
	return nic;
}

std::vector<Nic> nics_of(const Netdev &netdev, const Netdevs &netdevs)
{
	std::vector<const Netdev *> stack{&netdev};
	std::vector<Nic> nics;

	for (size_t i = 0; i < stack.size(); i++) {
		if (const auto nic = read_nic(*stack[i])) {
			nics.push_back(*nic);
			continue;
		}
		for (const Netdev &lower : netdevs.all)
			if (is_under(lower, *stack[i]) &&
			    !std::count(stack.begin(), stack.end(), &lower))
				stack.push_back(&lower);
	}
	return nics;
}

void set_pfc(const std::string &nic, uint8_t mask)
{
	const std::string what = "the NIC refuses that";
	// Start from the current settings, to keep the other fields, such as the delay allowance.
	auto pfc = read_ieee_settings(nic)[DCB_ATTR_IEEE_PFC].as<ieee_pfc>();

	pfc.pfc_en = mask;
	send_dcb_change(
		DcbRequest(DCB_CMD_IEEE_SET, nic).nest(DCB_ATTR_IEEE).put(DCB_ATTR_IEEE_PFC, pfc),
		what);
	// A request can succeed and change nothing, if the driver can only read PFC settings or the
	// firmware negotiates them.
	if (read_ieee_settings(nic)[DCB_ATTR_IEEE_PFC].as<ieee_pfc>().pfc_en != mask)
		throw Error("the NIC ignores that");
}

// Drivers do not agree on what they return, so the mode is read back.
void set_dcbx(const std::string &nic, uint8_t mode)
{
	DcbRequest(DCB_CMD_SDCBX, nic).put(DCB_ATTR_DCBX, mode).send("the NIC refuses that");
	if (read_settings(nic)[DCB_ATTR_DCBX].as<uint8_t>() != mode)
		throw Error("the NIC refuses that");
}

std::optional<uint8_t> ieee_mode_for(const Nic &nic)
{
	if (nic.dcbx != (DCB_CAP_DCBX_HOST | DCB_CAP_DCBX_VER_CEE))
		return std::nullopt;
	return DCB_CAP_DCBX_HOST | DCB_CAP_DCBX_VER_IEEE;
}

Error explain_refusal(const Error &error, const Nic &nic, const Netdevs &netdevs)
{
	const Netdev &netdev = netdevs.get(nic.name);
	const Netdev *master = netdevs.find(netdev.master);
	const std::string name = quote(nic.name), driver = NicSettings(netdev).driver;
	const std::string stop = "ethtool --set-priv-flags " + name;
	const std::string i40e = stop + " disable-fw-lldp on", ice = stop + " fw-lldp-agent off";

	if (nic.dcbx & DCB_CAP_DCBX_LLD_MANAGED)
		return Error(
			fmt::format("{}; its firmware runs LLDP, and takes DCB from the switch",
				    error.what()),
			driver == "mlx5_core" ? "dcb dcbx set dev " + name + " host ieee" :
			driver == "i40e"      ? i40e :
			driver == "ice"	      ? ice :
						i40e + " || " + ice);
	if (master && master->kind == "bond")
		return Error(fmt::format("{}; some NICs take DCB only before they join a bond",
					 error.what()),
			     fmt::format("ip link set {0} nomaster && dcb pfc set dev {0} prio-pfc "
					 "PRIORITY:on && ip link set {0} down master {1}",
					 name, quote(master->name)));
	return error;
}

void set_dscp_rule(const std::string &nic, DscpRule rule, bool wanted)
{
	const dcb_app app{IEEE_8021QAZ_APP_SEL_DSCP, rule.priority, rule.dscp};

	send_dcb_change(DcbRequest(wanted ? DCB_CMD_IEEE_SET : DCB_CMD_IEEE_DEL, nic)
				.nest(DCB_ATTR_IEEE)
				.nest(DCB_ATTR_IEEE_APP_TABLE)
				.put(DCB_ATTR_IEEE_APP, app),
			"the NIC refuses that");
}

std::string priorities_text(uint8_t mask)
{
	Strings priorities;

	for (int priority = 0; priority < IEEE_8021QAZ_MAX_TCS; priority++)
		if (mask >> priority & 1)
			priorities.push_back(std::to_string(priority));
	return mask ? join(priorities, ",") : "none";
}

} // namespace rovectl
