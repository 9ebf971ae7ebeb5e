// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "iwarp.hpp"

#include <cstring>
#include <stdexcept>

namespace
{

constexpr int patience_ms = 60'000;

void check(int result, const char *what)
{
	verbs::check(result ? errno : 0, what);
}

sockaddr address_of(const verbs::Device &device)
{
	sockaddr_in ipv4{};
	sockaddr address{};

	ipv4.sin_family = AF_INET;
	std::memcpy(&ipv4.sin_addr, &device.gid.raw[12], sizeof(ipv4.sin_addr));
	std::memcpy(&address, &ipv4, sizeof(ipv4));
	return address;
}

rdma_conn_param parameters(const verbs::Qp &qp, const verbs::Settings &settings)
{
	rdma_conn_param result{};

	result.responder_resources = settings.rd_atomic;
	result.initiator_depth = settings.rd_atomic;
	result.qp_num = qp.qp->qp_num;
	return result;
}

} // namespace

rdma_cm_id *IwarpConnector::new_id()
{
	rdma_cm_id *id = nullptr;

	check(rdma_create_id(channel_.get(), &id, nullptr, RDMA_PS_TCP), "rdma_create_id");
	return ids_.emplace_back(id).get();
}

rdma_cm_id *IwarpConnector::await(rdma_cm_event_type type)
{
	rdma_cm_event *event = nullptr;

	check(rdma_get_cm_event(channel_.get(), &event), "rdma_get_cm_event");

	const rdma_cm_event copy = *event;

	rdma_ack_cm_event(event);
	if (copy.event != type)
		throw std::runtime_error{std::string{"rdma_cm gave "} + rdma_event_str(copy.event)};
	return copy.id;
}

void IwarpConnector::connect(const verbs::Qp &a, const verbs::Qp &b,
			     const verbs::Settings &settings)
{
	sockaddr from = address_of(a.device);
	sockaddr to = address_of(b.device);
	rdma_conn_param request = parameters(a, settings);
	rdma_conn_param reply = parameters(b, settings);
	rdma_cm_id *client = new_id();

	if (!listener_) {
		listener_ = new_id();
		check(rdma_bind_addr(listener_, &to), "rdma_bind_addr");
		check(rdma_listen(listener_, 16), "rdma_listen");
	}
	check(rdma_resolve_addr(client, &from, rdma_get_local_addr(listener_), patience_ms),
	      "rdma_resolve_addr");
	await(RDMA_CM_EVENT_ADDR_RESOLVED);
	check(rdma_resolve_route(client, patience_ms), "rdma_resolve_route");
	await(RDMA_CM_EVENT_ROUTE_RESOLVED);
	check(rdma_connect(client, &request), "rdma_connect");
	check(rdma_accept(ids_.emplace_back(await(RDMA_CM_EVENT_CONNECT_REQUEST)).get(), &reply),
	      "rdma_accept");
	await(RDMA_CM_EVENT_ESTABLISHED);
	await(RDMA_CM_EVENT_ESTABLISHED);
}
