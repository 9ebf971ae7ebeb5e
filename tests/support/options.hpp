// SPDX-License-Identifier: GPL-2.0-only OR MIT
// A test program's NAME=VALUE arguments. A wrong one throws std::invalid_argument.
#pragma once

#include <charconv>
#include <cstdint>
#include <map>
#include <span>
#include <stdexcept>
#include <string>

class Options
{
public:
	explicit Options(std::span<const std::string> arguments)
	{
		for (const std::string &argument : arguments) {
			const size_t equals = argument.find('=');

			if (equals == std::string::npos)
				throw std::invalid_argument{"'" + argument + "' is not NAME=VALUE"};
			values_[argument.substr(0, equals)] = argument.substr(equals + 1);
		}
	}

	uint64_t number(const std::string &name, uint64_t fallback, uint64_t min, uint64_t max)
	{
		const std::string text = take(name, std::to_string(fallback));
		uint64_t value = 0;
		const auto [end, error] = std::from_chars(text.data(), &text[text.size()], value);

		if (error != std::errc{} || *end || value < min || value > max)
			throw std::invalid_argument{name + " must be from " + std::to_string(min) +
						    " to " + std::to_string(max)};
		return value;
	}

	template <typename T>
	T choice(const std::string &name, const std::string &fallback,
		 const std::map<std::string, T> &choices)
	{
		const auto found = choices.find(take(name, fallback));

		if (found == choices.end())
			throw std::invalid_argument{name + " has no such value"};
		return found->second;
	}

	void refuse_the_rest() const
	{
		if (!values_.empty())
			throw std::invalid_argument{"there is no option " + values_.begin()->first};
	}

private:
	std::string take(const std::string &name, const std::string &fallback)
	{
		auto node = values_.extract(name);

		return node ? node.mapped() : fallback;
	}

	std::map<std::string, std::string> values_;
};
