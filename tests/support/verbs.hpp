// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The public verbs with automatic clean-up, for any device. Failures throw.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <system_error>

#include <infiniband/verbs.h>

namespace verbs
{

template <auto destroy> struct Destroyer {
	template <typename T> void operator()(T *object) const { destroy(object); }
};

template <typename T, auto destroy> using Handle = std::unique_ptr<T, Destroyer<destroy>>;

constexpr int all_access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
			   IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;

void check(int error, const char *what);

template <typename T> T *checked(T *object, const char *what)
{
	if (!object)
		throw std::system_error{errno, std::generic_category(), what};
	return object;
}

// `remote` matters to READ, WRITE and atomics, which add one.
ibv_send_wr make_request(ibv_wr_opcode opcode, ibv_sge &local, const ibv_sge &remote,
			 unsigned flags = IBV_SEND_SIGNALED);

struct Device {
	// "NAME,ADDRESS", such as "rove0,192.0.2.1". The address chooses the GID, which is
	// RoCEv2's unless ",v1" follows.
	explicit Device(const std::string &spec);

	Handle<ibv_context, ibv_close_device> context;
	Handle<ibv_pd, ibv_dealloc_pd> pd;
	ibv_gid gid{};
	int gid_index = 0;
	bool is_v1 = false;
	ibv_mtu mtu = IBV_MTU_256;
};

// Whole pages, that begin as zeros.
class Pages
{
	struct Unmap {
		size_t size;
		void operator()(uint8_t *address) const;
	};

	std::unique_ptr<uint8_t, Unmap> owned_;

public:
	explicit Pages(size_t size);

	std::span<uint8_t> bytes;
};

class Memory
{
public:
	Memory(const Device &device, size_t size, int access = all_access);
	// Registers memory that the caller owns.
	Memory(const Device &device, std::span<uint8_t> memory, int access = all_access);

	[[nodiscard]] ibv_sge sge(size_t offset, size_t length) const;
	// The address and rkey, for a peer.
	[[nodiscard]] ibv_sge target(size_t offset) const;

private:
	std::optional<Pages> owned_;

public:
	std::span<uint8_t> bytes;
	Handle<ibv_mr, ibv_dereg_mr> mr;
};

struct Cq {
	Cq(const Device &device, int entries);

	Handle<ibv_comp_channel, ibv_destroy_comp_channel> channel;
	Handle<ibv_cq, ibv_destroy_cq> cq;

	// Reads and acknowledges one event, waiting for it if need be.
	void take_event() const;
};

struct Settings {
	uint32_t psn = 0;
	uint8_t timeout = 14;
	uint8_t retry_count = 7;
	uint8_t rnr_retry = 7;
	uint8_t rd_atomic = 16;
	uint8_t min_rnr_timer = 12;
	uint8_t traffic_class = 0;
};

// A queue pair, in INIT. It is RC, unless `adjust` changes that.
struct Qp {
	Qp(const Device &owner, const Cq &cq, uint32_t depth, uint32_t sges = 1);
	Qp(const Device &owner, const Cq &cq,
	   const std::function<void(ibv_qp_init_attr_ex &)> &adjust);

	void to_init() const;
	void to_rtr(const Qp &peer, const Settings &settings = {}) const;
	void to_rts(const Settings &settings = {}) const;
	void to_state(ibv_qp_state state) const;
	[[nodiscard]] ibv_qp_state state() const;

	// These return post's errno.
	[[nodiscard]] int post_send(ibv_wr_opcode opcode, uint64_t id, ibv_sge local,
				    const ibv_sge &remote = {},
				    unsigned flags = IBV_SEND_SIGNALED) const;
	[[nodiscard]] int post_recv(uint64_t id, ibv_sge local) const;

	const Device &device;
	Handle<ibv_qp, ibv_destroy_qp> qp;
	// Where post_send() sends datagrams, once to_rtr() has been called.
	mutable Handle<ibv_ah, ibv_destroy_ah> ah;
	mutable uint32_t peer_qpn = 0;
};

void connect(const Qp &a, const Qp &b, const Settings &settings = {});

} // namespace verbs
