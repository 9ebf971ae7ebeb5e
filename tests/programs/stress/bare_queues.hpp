// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Queues that the provider knows nothing of, as it could not survive what is done to their rings.
#pragma once

#include <rove/abi.h>

#include "objects.hpp"

struct BareRing {
	[[nodiscard]] rove_ring_control &control() const
	{
		return *reinterpret_cast<rove_ring_control *>(mapping + layout.control_offset);
	}

	template <typename Entry> [[nodiscard]] Entry &slot(uint32_t index) const
	{
		return *reinterpret_cast<Entry *>(mapping + layout.slots_offset +
						  size_t{index % layout.depth} * layout.stride);
	}

	uint8_t *mapping;
	rove_ring_layout layout;
};

// Two QPs of one device, connected to each other. They share a CQ, and the second has an SRQ.
class BareQueues
{
public:
	struct End {
		uint32_t handle;
		uint32_t qpn;
		BareRing send;
		BareRing recv;
	};

	BareQueues(const verbs::Device &device, ibv_qp_type qp_type);
	BareQueues(const BareQueues &) = delete;
	~BareQueues();

	void reconnect() const;
	void ring_doorbell(const End &end) const;
	[[nodiscard]] bool is_ready(const End &end) const;

	ibv_qp_type type;
	BareRing cq{};
	std::array<End, 2> ends{};

private:
	uint8_t *map(const rove_mapping &where);
	void create_cq();
	BareRing create_srq();
	void create_qp(End &end, bool shared);
	int modify(const End &end, const ibv_qp_attr &attr, int mask) const;

	const verbs::Device &device_;
	uint32_t cq_handle_ = 0;
	uint32_t srq_handle_ = 0;
	std::vector<std::span<uint8_t>> mappings_;
};
