// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "queue.hpp"

#include <array>
#include <cstring>

#include <fcntl.h>
#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>
#include <sched.h>
#include <unistd.h>

namespace
{

struct Qdisc {
	bool is_tbf = false;
	tc_stats stats{};
};

int read_attribute(const nlattr *attribute, void *data)
{
	auto &qdisc = *static_cast<Qdisc *>(data);

	if (mnl_attr_get_type(attribute) == TCA_KIND)
		qdisc.is_tbf = std::strcmp(mnl_attr_get_str(attribute), "tbf") == 0;
	if (mnl_attr_get_type(attribute) == TCA_STATS)
		std::memcpy(&qdisc.stats, mnl_attr_get_payload(attribute), sizeof(qdisc.stats));
	return MNL_CB_OK;
}

int add_backlog(const nlmsghdr *message, void *total)
{
	Qdisc qdisc;

	mnl_attr_parse(message, sizeof(tcmsg), read_attribute, &qdisc);
	if (qdisc.is_tbf)
		*static_cast<uint64_t *>(total) += qdisc.stats.backlog;
	return MNL_CB_OK;
}

} // namespace

Queue::Queue(const std::string &name)
{
	const int fd = open(("/run/netns/" + name).c_str(), O_RDONLY | O_CLOEXEC);

	verbs::check(fd < 0 || setns(fd, CLONE_NEWNET) < 0 ? errno : 0, "entering the namespace");
	close(fd);
	socket_.reset(verbs::checked(mnl_socket_open(NETLINK_ROUTE), "mnl_socket_open"));
}

uint64_t Queue::bytes() const
{
	alignas(nlmsghdr) std::array<char, 8192> buffer{};
	nlmsghdr *request = mnl_nlmsg_put_header(buffer.data());
	uint64_t total = 0;
	int status = MNL_CB_OK;

	request->nlmsg_type = RTM_GETQDISC;
	request->nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP;
	mnl_nlmsg_put_extra_header(request, sizeof(tcmsg));
	verbs::check(mnl_socket_sendto(socket_.get(), request, request->nlmsg_len) < 0 ? errno : 0,
		     "asking for the qdiscs");
	while (status == MNL_CB_OK) {
		const ssize_t length =
			mnl_socket_recvfrom(socket_.get(), buffer.data(), buffer.size());

		status = length < 0 ? MNL_CB_ERROR :
				      mnl_cb_run(buffer.data(), length, 0, 0, add_backlog, &total);
	}
	verbs::check(status == MNL_CB_ERROR ? errno : 0, "reading the qdiscs");
	return total;
}
