// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "libibverbs.hpp"

#include <charconv>
#include <string_view>

namespace rove::libibverbs
{

int release_from_file_name(const char *path)
{
	constexpr std::string_view stem = "libibverbs.so.1.";
	std::string_view name = path;

	name.remove_prefix(name.rfind('/') + 1);
	if (!name.starts_with(stem))
		return 0;

	// The public ABI's minor number comes first.
	const size_t dot = name.find('.', stem.size());
	int release = 0;

	if (dot != std::string_view::npos)
		std::from_chars(name.data() + dot + 1, name.data() + name.size(), release);
	return release;
}

} // namespace rove::libibverbs
