// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The question is which datagram QP serves a port that nobody listens on. Linux answers "none" by
// itself, on any RoCE device, and neither end needs a QP or keeps any state.
#include "doctor/cm_probe.hpp"

#include <memory>

#include <poll.h>
#include <rdma/rdma_cma.h>

namespace rovectl
{
namespace
{

// The kernel would repeat a lost request too, but only after many seconds.
constexpr int attempts = 3, wait_ms = 1500;

using Channel = std::unique_ptr<rdma_event_channel, decltype(&rdma_destroy_event_channel)>;
using Id = std::unique_ptr<rdma_cm_id, decltype(&rdma_destroy_id)>;

void check(bool has_failed)
{
	if (has_failed)
		throw os_error("rdma_cm cannot ask");
}

// Takes the next step after an event. Returns whether the event is the peer's answer.
bool is_answer(rdma_event_channel &channel)
{
	rdma_cm_event *event = nullptr;
	rdma_conn_param nothing{};

	check(rdma_get_cm_event(&channel, &event));

	const rdma_cm_event seen = *event;

	rdma_ack_cm_event(event);
	if (seen.event == RDMA_CM_EVENT_ADDR_RESOLVED)
		check(rdma_resolve_route(seen.id, wait_ms));
	else if (seen.event == RDMA_CM_EVENT_ROUTE_RESOLVED)
		check(rdma_connect(seen.id, &nothing));
	// A status above 0 is the peer's, and one below it an errno of this host.
	return seen.event == RDMA_CM_EVENT_ESTABLISHED ||
	       (seen.event == RDMA_CM_EVENT_UNREACHABLE && seen.status > 0);
}

} // namespace

bool peer_answers_roce(const sockaddr &source, const sockaddr &peer)
{
	const Channel channel(rdma_create_event_channel(), rdma_destroy_event_channel);
	std::vector<Id> ids;

	check(!channel);
	for (int attempt = 0; attempt < attempts; attempt++) {
		pollfd events{channel->fd, POLLIN, 0};
		rdma_cm_id *id = nullptr;

		check(rdma_create_id(channel.get(), &id, nullptr, RDMA_PS_UDP));
		ids.emplace_back(id, rdma_destroy_id);
		check(rdma_resolve_addr(id, const_cast<sockaddr *>(&source),
					const_cast<sockaddr *>(&peer), wait_ms));
		while (poll(&events, 1, wait_ms) > 0)
			if (is_answer(*channel))
				return true;
	}
	return false;
}

} // namespace rovectl
