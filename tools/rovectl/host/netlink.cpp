// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "host/netlink.hpp"

namespace rovectl
{
namespace
{

// The most that the kernel puts in one part of a dump.
constexpr size_t buffer_size = 32768;

struct Socket {
	explicit Socket(int bus) : handle(mnl_socket_open2(bus, SOCK_CLOEXEC)) {}
	Socket(const Socket &) = delete;
	~Socket()
	{
		if (handle)
			mnl_socket_close(handle);
	}

	mnl_socket *handle;
};

int append_reply(const nlmsghdr *message, void *replies)
{
	const auto *payload = static_cast<const char *>(mnl_nlmsg_get_payload(message));

	static_cast<std::vector<Attribute> *>(replies)->push_back(
		{message->nlmsg_type, {payload, mnl_nlmsg_get_payload_len(message)}});
	return MNL_CB_OK;
}

int append_child(const nlattr *attribute, void *children)
{
	const auto *payload = static_cast<const char *>(mnl_attr_get_payload(attribute));

	static_cast<std::vector<Attribute> *>(children)->push_back(
		{mnl_attr_get_type(attribute), {payload, mnl_attr_get_payload_len(attribute)}});
	return MNL_CB_OK;
}

// Returns 0 or an errno. Each request gets a new socket, so that unread replies to an earlier one
// cannot be taken for its own.
int send_and_receive(int bus, const nlmsghdr *message, std::vector<Attribute> &replies)
{
	const Socket socket(bus);
	std::vector<char> buffer(buffer_size);
	int status = MNL_CB_OK;

	if (!socket.handle || mnl_socket_sendto(socket.handle, message, message->nlmsg_len) < 0)
		return errno;
	while (status == MNL_CB_OK) {
		const ssize_t size = mnl_socket_recvfrom(socket.handle, buffer.data(), buffer_size);

		if (size < 0)
			return errno;
		status = mnl_cb_run(buffer.data(), size, 0, 0, append_reply, &replies);
	}
	return status == MNL_CB_ERROR ? errno : 0;
}

} // namespace

std::vector<Attribute> Attribute::children() const
{
	std::vector<Attribute> all;

	mnl_attr_parse_payload(bytes.data(), bytes.size(), append_child, &all);
	return all;
}

Attribute Attribute::operator[](uint16_t child) const
{
	for (Attribute &attribute : children())
		if (attribute.type == child)
			return std::move(attribute);
	return {};
}

Attribute Attribute::after(size_t header_size) const
{
	return {type, bytes.substr(std::min<size_t>(MNL_ALIGN(header_size), bytes.size()))};
}

Request::Request(int bus, uint16_t type, uint16_t flags)
    : bus_(bus), buffer_(buffer_size), message_(mnl_nlmsg_put_header(buffer_.data()))
{
	message_->nlmsg_type = type;
	message_->nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | flags;
}

Request &Request::put_bytes(uint16_t type, const void *bytes, size_t size)
{
	if (!mnl_attr_put_check(message_, buffer_.size(), type, size, bytes))
		throw Error("a name is too long");
	return *this;
}

Request &Request::nest(uint16_t type)
{
	nests_.push_back(mnl_attr_nest_start(message_, type));
	return *this;
}

std::vector<Attribute> Request::send(const std::string &what)
{
	std::vector<Attribute> replies;
	int code = 0;

	for (nlattr *nest : nests_)
		mnl_attr_nest_end(message_, nest);
	// libmnl reports EINTR if the list changed during a dump (NLM_F_DUMP_INTR), so start again.
	do {
		replies.clear();
		code = send_and_receive(bus_, message_, replies);
	} while (code == EINTR);
	if (code)
		throw os_error(what, code);
	return replies;
}

Attribute Request::send_for_reply(const std::string &what)
{
	const std::vector<Attribute> replies = send(what);

	if (replies.empty())
		throw os_error(what, ENODATA);
	return replies.front();
}

} // namespace rovectl
