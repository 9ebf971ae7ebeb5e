// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The kernel cannot be asked which policy a flow meets, so this file repeats its choice.
#include "host/ipsec.hpp"

#include <netinet/in.h>

#include <linux/xfrm.h>

#include "host/netlink.hpp"

namespace rovectl
{
namespace
{

constexpr unsigned ipv4_prefix_bits = 96;

std::vector<Attribute> dump(uint16_t type)
{
	try {
		return Request(NETLINK_XFRM, type, NLM_F_DUMP).send("cannot read IPsec's settings");
	} catch (const Error &error) {
		if (error.code == EPROTONOSUPPORT)
			return {}; // this kernel has no IPsec
		throw;
	}
}

bool selects(const xfrm_selector &selector, const UdpFlow &flow, bool is_outbound)
{
	const auto has = [&](const xfrm_address_t &prefix, unsigned bits, const Address &address) {
		return Subnet{Address::from(selector.family, &prefix),
			      bits + (address.is_ipv4() ? ipv4_prefix_bits : 0)}
			.contains(address);
	};

	// Each QP has a source port of its own, so a selector of source ports misses most QPs.
	return selector.family == flow.local.family() &&
	       (!selector.proto || selector.proto == IPPROTO_UDP) && !selector.sport_mask &&
	       !((selector.dport ^ htons(flow.port)) & selector.dport_mask) &&
	       (!selector.ifindex || selector.ifindex == flow.netdev) &&
	       has(selector.saddr, selector.prefixlen_s, is_outbound ? flow.local : flow.remote) &&
	       has(selector.daddr, selector.prefixlen_d, is_outbound ? flow.remote : flow.local);
}

// The ESP that the flow's policy insists on. Of the policies that select the flow, the one with
// the lowest number for its priority wins, and then the oldest, which is dumped last.
std::optional<xfrm_user_tmpl> esp_template(const std::vector<Attribute> &policies,
					   const UdpFlow &flow, uint8_t direction)
{
	uint32_t priority = UINT32_MAX;
	std::string templates;

	for (const Attribute &message : policies) {
		const auto policy = message.as<xfrm_userpolicy_info>();
		const Attribute more = message.after(sizeof(policy));

		// rove's packets have no mark, and belong to no xfrm interface.
		if (policy.dir != direction || policy.priority > priority || more[XFRMA_IF_ID] ||
		    more[XFRMA_MARK].as<xfrm_mark>().v ||
		    !selects(policy.sel, flow, direction == XFRM_POLICY_OUT))
			continue;
		priority = policy.priority;
		templates = more[XFRMA_TMPL].bytes;
	}
	for (size_t at = 0; at < templates.size(); at += sizeof(xfrm_user_tmpl))
		if (const auto each = Attribute{0, templates.substr(at)}.as<xfrm_user_tmpl>();
		    each.id.proto == IPPROTO_ESP && !each.optional)
			return each;
	return std::nullopt;
}

} // namespace

Ipsec ipsec_of(const UdpFlow &flow)
{
	const std::vector<Attribute> policies = dump(XFRM_MSG_GETPOLICY);
	const auto wanted = esp_template(policies, flow, XFRM_POLICY_OUT);
	Ipsec found;

	if (!wanted)
		return found;
	found.applies = true;
	found.is_required = esp_template(policies, flow, XFRM_POLICY_IN).has_value();

	const Address far_end = wanted->mode == XFRM_MODE_TRANSPORT ?
					flow.remote :
					Address::from(wanted->family, &wanted->id.daddr);

	for (const Attribute &message : dump(XFRM_MSG_GETSA)) {
		const auto state = message.as<xfrm_usersa_info>();
		const Attribute more = message.after(sizeof(state));

		// A state with no SPI only stands for a key that has been asked for.
		if (state.id.proto != IPPROTO_ESP || !state.id.spi ||
		    state.reqid != wanted->reqid || state.mode != wanted->mode ||
		    Address::from(state.family, &state.id.daddr) != far_end)
			continue;
		found.has_key = true;
		// Either attribute begins with the cipher's name.
		found.cipher = more[more[XFRMA_ALG_AEAD] ? XFRMA_ALG_AEAD : XFRMA_ALG_CRYPT].text();
		if (found.cipher == "ecb(cipher_null)" || found.cipher.starts_with("rfc4543(")) {
			found.cipher.clear();
			break;
		}
	}
	return found;
}

} // namespace rovectl
