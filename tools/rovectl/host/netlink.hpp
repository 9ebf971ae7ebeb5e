// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Requests to the kernel and its answers, over libmnl.
#pragma once

#include <algorithm>
#include <cstring>

#include <libmnl/libmnl.h>

#include "base.hpp"

namespace rovectl
{

// A copy of the payload of a message or an attribute. An attribute that is absent or too short
// reads as zeroes, so lookups can be chained without checks.
struct Attribute {
	uint16_t type = 0;
	std::string bytes;

	template <typename T> T as() const
	{
		T value{};

		std::memcpy(&value, bytes.data(), std::min(sizeof(value), bytes.size()));
		return value;
	}

	explicit operator bool() const { return !bytes.empty(); }
	std::string text() const { return bytes.substr(0, bytes.find('\0')); }
	std::vector<Attribute> children() const;
	Attribute operator[](uint16_t child) const;
	// The attributes that follow a message's fixed header.
	Attribute after(size_t header_size) const;
};

class Request
{
public:
	Request(int bus, uint16_t type, uint16_t flags = 0);
	Request(const Request &) = delete;

	template <typename T> T &header()
	{
		return *static_cast<T *>(mnl_nlmsg_put_extra_header(message_, sizeof(T)));
	}

	template <typename T> Request &put(uint16_t type, const T &value)
	{
		return put_bytes(type, &value, sizeof(value));
	}

	Request &put(uint16_t type, const std::string &text)
	{
		return put_bytes(type, text.c_str(), text.size() + 1);
	}

	Request &put_bytes(uint16_t type, const void *bytes, size_t size);
	// Opens a nested attribute, which holds everything that is put until the request is sent.
	Request &nest(uint16_t type);
	// Returns the replies, or throws an Error that starts with `what`.
	std::vector<Attribute> send(const std::string &what);
	// Like send(), but returns the first reply, and throws if there is none.
	Attribute send_for_reply(const std::string &what);

private:
	int bus_;
	std::vector<char> buffer_;
	nlmsghdr *message_;
	std::vector<nlattr *> nests_;
};

} // namespace rovectl
