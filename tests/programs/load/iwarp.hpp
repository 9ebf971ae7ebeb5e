// SPDX-License-Identifier: GPL-2.0-only OR MIT
// iWARP QPs, such as siw's, can be connected only through rdma_cm.
#pragma once

#include <vector>

#include <rdma/rdma_cma.h>

#include "support/verbs.hpp"

// The connections last as long as this does. Destroy it before their QPs.
class IwarpConnector
{
public:
	// Both devices have IPv4 addresses.
	void connect(const verbs::Qp &a, const verbs::Qp &b, const verbs::Settings &settings);

private:
	rdma_cm_id *new_id();
	rdma_cm_id *await(rdma_cm_event_type type);

	verbs::Handle<rdma_event_channel, rdma_destroy_event_channel> channel_{
		verbs::checked(rdma_create_event_channel(), "rdma_create_event_channel")};
	std::vector<verbs::Handle<rdma_cm_id, rdma_destroy_id>> ids_;
	rdma_cm_id *listener_ = nullptr;
};
