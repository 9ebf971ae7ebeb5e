// SPDX-License-Identifier: GPL-2.0-only OR MIT
// What no software adapter can avoid: the sender's copy and CRC, and the receiver's CRC and copy.
#pragma once

#include <algorithm>
#include <stdexcept>
#include <vector>

#include "load.hpp"
#include "native/crc.h"

class BareLoad
{
public:
	BareLoad(const Workload &work, size_t path_mtu)
	    : qps_{work.qps}, source_(work.size), packet_(path_mtu), sink_(work.size)
	{
		for (const crc_variant variant : {CRC_CLMUL, CRC_AVX2, CRC_AVX512})
			crc_choose(variant);
		fill_distinctly(source_, 0);
	}

	void run(uint64_t messages)
	{
		for (uint64_t message = 0; message < messages * qps_; message++)
			for (size_t at = 0; at < source_.size(); at += packet_.size())
				carry(at, std::min(packet_.size(), source_.size() - at));
	}

	void verify_buffers() const
	{
		if (source_ != sink_)
			throw std::runtime_error{"the copies differ"};
	}

private:
	void carry(size_t at, size_t len)
	{
		const uint32_t sent = crc_copy(0, packet_.data(), &source_[at], len);

		if (crc_update(0, packet_.data(), len) != sent)
			throw std::runtime_error{"the CRCs differ"};
		crc_move(&sink_[at], packet_.data(), len);
	}

	uint32_t qps_;
	std::vector<uint8_t> source_;
	std::vector<uint8_t> packet_;
	std::vector<uint8_t> sink_;
};
