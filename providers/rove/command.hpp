// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Commands to the kernel, through the stable uverbs UAPI. Each returns 0 or an errno.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include <infiniband/verbs.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/rdma_user_ioctl_cmds.h>

namespace rove
{

struct Input {
	Input() = default;
	Input(const void *from, size_t bytes) : data{from}, size{bytes} {}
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

// Builds and calls one uverbs ioctl method, with up to ten attributes.
class Method
{
public:
	Method(uint16_t object, uint16_t method) : object_{object}, method_{method} {}

	void add_handle(uint16_t id, uint32_t handle) { add(id, handle, 0); }
	void add_constant(uint16_t id, uint64_t value) { add(id, value, sizeof(value)); }
	void add(uint16_t id, Input input);
	void add(uint16_t id, Output output);
	int call(const ibv_context *context);
	// After a call whose first attribute is the handle of a new object.
	[[nodiscard]] uint32_t new_handle() const;

private:
	void add(uint16_t id, uint64_t value, size_t size);

	alignas(uint64_t) std::array<std::byte, sizeof(ib_uverbs_ioctl_hdr) +
							10 * sizeof(ib_uverbs_attr)> buffer_;
	uint16_t length_ = sizeof(ib_uverbs_ioctl_hdr);
	uint16_t object_;
	uint16_t method_;
};

constexpr uint32_t extended(uint32_t opcode)
{
	return opcode | IB_USER_VERBS_CMD_FLAG_EXTENDED;
}

// Runs an IB_USER_VERBS_CMD_* command. The "core" buffers hold ib_core's structures, and the
// "driver" buffers hold those of rove/abi.h.
int command(const ibv_context *context, uint32_t opcode, Input core_in, Output core_out = {},
	    Input driver_in = {}, Output driver_out = {});

// Like command(), for destroying an object. EIO means that the device was removed, and the object
// with it. That counts as success if libibverbs is set to allow destroying after a removal.
int destroy_command(const ibv_context *context, uint32_t opcode, Input core_in,
		    Output core_out = {});

// Tells the kernel to look at the QP's rings. It is needed only while ROVE_RING_DOORBELL is set,
// and for a strict ring.
int ring_doorbell(const ibv_qp &qp);
int ring_doorbell(const ibv_srq &srq);

// Has the kernel poll the NIC and run queued work for a moment, in the caller's time.
int busy_poll(const ibv_cq &cq);

// Asks for the event of a CQ that held completions when it was armed.
int notify_held(const ibv_cq &cq);

} // namespace rove
