// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "doctor/encryption.hpp"

#include "host/ipsec.hpp"

namespace rovectl
{
namespace
{

// Looks at `netdev` and the netdevs that carry it. Returns an empty name if none encrypts.
std::string encryption_of(const Netdev *netdev, const Netdevs &netdevs)
{
	for (size_t depth = 0; netdev && depth < netdevs.all.size(); depth++) {
		if (netdev->kind == "wireguard")
			return "WireGuard, on " + quote(netdev->name);
		if (netdev->macsec_encrypts)
			return "MACsec, on " + quote(netdev->name);
		netdev = netdevs.find(netdev->tunnel_exit ? netdev->tunnel_exit : netdev->lower);
	}
	return "";
}

} // namespace

Finding diagnose_encryption(const Address &source, const Address &peer, const Netdev &exit,
			    const Netdevs &netdevs)
{
	const auto found = [&](Finding::Level level, const std::string &state,
			       const std::string &fix = "") {
		return Finding{level, "encryption", "",
			       fmt::format("packets to {} {}", peer.text(), state), fix};
	};
	Ipsec ipsec;

	if (const std::string link = encryption_of(&exit, netdevs); !link.empty())
		return found(Finding::ok, "are encrypted by " + link);
	try {
		ipsec = ipsec_of({source, peer, roce_port, exit.index});
	} catch (const Error &error) {
		if (error.code != EPERM)
			throw;
		return found(Finding::ok,
			     "are not encrypted, unless by IPsec, which only root can see");
	}

	if (ipsec.applies && !ipsec.has_key)
		return found(Finding::fault, "are dropped, because their IPsec policy has no key",
			     "ip xfrm policy; ip xfrm state list nokeys");
	if (ipsec.cipher.empty())
		return found(Finding::ok, "are not encrypted");
	if (!ipsec.is_required)
		return found(Finding::warning,
			     "are encrypted by IPsec, but this host also accepts them in the clear",
			     fmt::format("ip xfrm policy add dir in src {} dst {} proto udp dport "
					 "{} tmpl proto esp    # with the other policy's reqid",
					 peer.text(), source.text(), roce_port));
	return found(Finding::ok, "are encrypted by IPsec, with " + ipsec.cipher);
}

} // namespace rovectl
