// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Commands to the kernel, through the stable uverbs UAPI. Each gives 0 or an errno.
#pragma once

#include <cstddef>
#include <cstdint>

#include <infiniband/verbs.h>
#include <rdma/ib_user_verbs.h>

namespace rove
{

struct Input {
	Input() = default;
	template <typename T> explicit Input(const T &from) : data{&from}, size{sizeof(T)} {}

	const void *data = nullptr;
	size_t size = 0;
};

struct Output {
	Output() = default;
	template <typename T> explicit Output(T &to) : data{&to}, size{sizeof(T)} {}

	void *data = nullptr;
	size_t size = 0;
};

// The "core" parts are ib_core's structures, and the "driver" parts are from rove/abi.h.
int command(const ibv_context *context, uint32_t opcode, Input core_in, Output core_out = {},
	    Input driver_in = {}, Output driver_out = {});

// The same, but it may pass over EIO, which means that the device and the object are gone.
int destroy_command(const ibv_context *context, uint32_t opcode, Input core_in,
		    Output core_out = {});

int ring_doorbell(const ibv_qp &qp);

} // namespace rove
