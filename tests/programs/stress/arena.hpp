// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Regions with different rights, which share pages with bytes that no key covers. What may be
// read is never written, so the bytes on the wire show where they came from.
#pragma once

#include <array>
#include <vector>

#include "objects.hpp"

class Arena
{
public:
	enum Region {
		source,
		sink,
		readable,
		paged_readable,
		writable,
		paged_writable,
		atomic,
		lender,
		foreign, // every right, but in another PD
		revoked, // every right, but deregistered
		window,	 // the middle of the lender, once it is lent
		region_count
	};

	static constexpr uint8_t source_byte = 's';
	static constexpr uint8_t readable_byte = 'r';
	static constexpr uint8_t guard_byte = 'g';

	explicit Arena(const verbs::Device &device);

	// Binds a writable window. The QP's completion is left to the caller.
	void lend(ibv_qp *qp);
	// A range within the region or, once in `odds`, one that is just not.
	ibv_sge pick(Random &random, Region region, uint32_t length, uint32_t odds) const;
	// No byte may have changed outside these.
	void verify(std::initializer_list<Region> changeable) const;

private:
	std::vector<uint8_t> bytes_;
	std::vector<uint8_t> original_;
	std::array<ibv_sge, region_count> ranges_{};
	verbs::Handle<ibv_pd, ibv_dealloc_pd> other_pd_;
	std::array<verbs::Handle<ibv_mr, ibv_dereg_mr>, window> mrs_;
	Mw window_;
};
