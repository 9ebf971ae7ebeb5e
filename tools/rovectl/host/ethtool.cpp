// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "host/ethtool.hpp"

#include <cstring>

#include <linux/ethtool.h>
#include <linux/if.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

namespace rovectl
{
namespace
{

// Each command is a structure that begins with its number, and may end in an array.
class Ethtool
{
public:
	explicit Ethtool(const Netdev &netdev)
	{
		netdev.name.copy(request_.ifr_name, IFNAMSIZ - 1);
	}

	// Returns the answer, which lasts until the next call; or null if there is none.
	template <typename T> const T *ask(const T &command, size_t array_bytes = 0)
	{
		buffer_.assign(sizeof(T) + array_bytes, 0);
		request_.ifr_data = std::memcpy(buffer_.data(), &command, sizeof(T));
		return ioctl(socket_.get(), SIOCETHTOOL, &request_) ?
			       nullptr :
			       static_cast<const T *>(request_.ifr_data);
	}

private:
	Descriptor socket_{socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
	ifreq request_{};
	std::vector<char> buffer_;
};

template <typename T> T command(uint32_t number)
{
	T value{};

	value.cmd = number;
	return value;
}

Strings feature_names(Ethtool &ethtool)
{
	auto sets = command<ethtool_sset_info>(ETHTOOL_GSSET_INFO);
	auto strings = command<ethtool_gstrings>(ETHTOOL_GSTRINGS);
	Strings names;

	sets.sset_mask = 1U << ETH_SS_FEATURES;
	strings.string_set = ETH_SS_FEATURES;

	const auto *sizes = ethtool.ask(sets, sizeof(uint32_t));
	const size_t count = sizes ? sizes->data[0] : 0;
	const auto *found = count ? ethtool.ask(strings, count * ETH_GSTRING_LEN) : nullptr;

	for (size_t i = 0; found && i < count; i++)
		names.emplace_back(
			reinterpret_cast<const char *>(&found->data[i * ETH_GSTRING_LEN]));
	return names;
}

Strings features_that_could_be_on(Ethtool &ethtool)
{
	const Strings names = feature_names(ethtool);
	auto features = command<ethtool_gfeatures>(ETHTOOL_GFEATURES);
	Strings unused;

	features.size = names.size() / 32 + 1;

	const auto *found =
		ethtool.ask(features, features.size * sizeof(ethtool_get_features_block));

	for (size_t bit = 0; found && bit < names.size(); bit++) {
		const ethtool_get_features_block &block = found->features[bit / 32];

		if (block.available & ~block.requested & 1U << bit % 32)
			unused.push_back(names[bit]);
	}
	return unused;
}

} // namespace

NicSettings::NicSettings(const Netdev &netdev)
{
	auto hash = command<ethtool_rxnfc>(ETHTOOL_GRXFH);
	Ethtool ethtool(netdev);

	hash.flow_type = UDP_V4_FLOW;
	unused_features = features_that_could_be_on(ethtool);
	if (const auto *info = ethtool.ask(command<ethtool_drvinfo>(ETHTOOL_GDRVINFO)))
		driver = info->driver;
	if (const auto *flags = ethtool.ask(command<ethtool_value>(ETHTOOL_GFLAGS)))
		has_lro = flags->data & ETH_FLAG_LRO;
	if (const auto *channels = ethtool.ask(command<ethtool_channels>(ETHTOOL_GCHANNELS)))
		rx_queues = channels->rx_count + channels->combined_count;
	if (const auto *fields = ethtool.ask(hash))
		hashes_udp_ports = fields->data & RXH_L4_B_0_1;
	if (const auto *coalesce = ethtool.ask(command<ethtool_coalesce>(ETHTOOL_GCOALESCE)))
		rx_usecs = coalesce->rx_coalesce_usecs;
}

} // namespace rovectl
