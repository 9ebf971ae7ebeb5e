// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "dcb.hpp"

#include <linux/dcbnl.h>
#include <linux/rtnetlink.h>

#include "netlink.hpp"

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

Attribute read_ieee_settings(const std::string &nic)
{
	return DcbRequest(DCB_CMD_IEEE_GET, nic)
		.send_for_reply("cannot read the DCB settings of " + quote(nic))
		.after(sizeof(dcbmsg))[DCB_ATTR_IEEE];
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
	Attribute settings;

	try {
		settings = read_ieee_settings(netdev.name);
	} catch (const Error &error) {
		if (error.code != EOPNOTSUPP)
			throw;
	}
	if (!settings[DCB_ATTR_IEEE_PFC])
		return std::nullopt;

	Nic nic{netdev.name, netdev.index, settings[DCB_ATTR_IEEE_PFC].as<ieee_pfc>().pfc_en, {}};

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
