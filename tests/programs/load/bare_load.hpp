// SPDX-License-Identifier: GPL-2.0-only OR MIT
// What no software adapter can avoid: the sender's copy and CRC, and the receiver's CRC and copy.
// As in the other loads, the messages take turns in as many buffers as may be outstanding.
#pragma once

#include <algorithm>
#include <stdexcept>

#include "load.hpp"
#include "support/crc/crc.h"

class BareLoad
{
public:
	BareLoad(const Workload &work, size_t path_mtu)
	    : work_{work}, mtu_{path_mtu}, source_{work.size * work.depth * work.qps},
	      packets_{2 * path_mtu}, sink_{source_.bytes.size()}
	{
		for (const crc_variant variant : {CRC_CLMUL, CRC_AVX2, CRC_AVX512})
			crc_choose(variant);
		fill_distinctly(source_.bytes, 0);
	}

	void run(uint64_t messages)
	{
		for (uint64_t message = 0; message < messages * work_.qps;
		     message++, done_ += work_.size)
			carry(done_ % source_.bytes.size());
	}

	void verify_buffers() const
	{
		const size_t used = std::min(done_, source_.bytes.size());

		if (!std::ranges::equal(source_.bytes.first(used), sink_.bytes.first(used)))
			throw std::runtime_error{"the copies differ"};
	}

private:
	// A packet is placed while the next, if that is as long, is checked.
	void carry(size_t start)
	{
		const size_t end = start + work_.size;
		const uint8_t *checked = nullptr;

		for (size_t at = start; at < end; at += mtu_) {
			uint8_t *packet = &packets_.bytes[(at - start) / mtu_ % 2 * mtu_];
			const size_t len = std::min(mtu_, end - at);
			const uint32_t sent = crc_copy(0, packet, &source_.bytes[at], len);

			if (sent != (checked ? crc_beside(0, packet, len, &sink_.bytes[at - mtu_],
							  checked) :
					       crc_update(0, packet, len)))
				throw std::runtime_error{"the CRCs differ"};
			checked = end - at >= 2 * mtu_ ? packet : nullptr;
			if (!checked)
				crc_move(&sink_.bytes[at], packet, len);
		}
	}

	Workload work_;
	size_t mtu_;
	size_t done_ = 0; // bytes
	verbs::Pages source_;
	verbs::Pages packets_;
	verbs::Pages sink_;
};
