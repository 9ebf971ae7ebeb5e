// SPDX-License-Identifier: GPL-2.0-only OR MIT
// All that the provider knows of libibverbs' private interface, whose header is neither shipped
// nor valid C++. One build serves every release in the range below.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include <infiniband/verbs.h>

namespace rove::libibverbs
{

constexpr int oldest_release = 44;
constexpr int newest_release = 65;

struct MatchRule {
	enum Kind : uint8_t { end = 0, by_modalias = 2, by_driver_id = 3 };

	void *unused_data = nullptr;
	union {
		const char *modalias;
		uint64_t driver_id;
	} key{};
	std::array<uint16_t, 2> unused_pci_ids{};
	Kind kind = end;
};

// The provider allocates it, zeroed, and the library fills it in.
struct Device {
	ibv_device device;
	std::array<uint64_t, 6> for_the_library;
};

// The library's verbs_context, whose size depends on the release.
struct Context;

struct Driver {
	const char *name = nullptr;
	uint32_t oldest_kernel_abi = 0;
	uint32_t newest_kernel_abi = 0;
	const MatchRule *match_rules = nullptr;
	const void *unused_static_providers = nullptr;
	const void *unused_match_function = nullptr;
	Context *(*alloc_context)(ibv_device *, int command_fd, void *) = nullptr;
	Context *(*import_context)(ibv_device *, int command_fd) = nullptr;
	Device *(*alloc_device)(void *) = nullptr;
	void (*free_device)(Device *) = nullptr;
};

// The library reads past the end of these two public objects.
struct Mr {
	enum Type : int { ordinary = 0, imported = 2 };

	ibv_mr verbs;
	Type type;
	int access;
};

struct Qp {
	using Flush = void(ibv_qp_ex *, uint32_t rkey, uint64_t address, size_t length,
			   uint8_t placement, uint8_t selectivity);

	// Makes ibv_qp_to_qp_ex() succeed. `flush` is used if this release has ibv_wr_flush().
	void mark_extended(Flush *flush);

	union {
		ibv_qp verbs;
		ibv_qp_ex extended;
	};
	std::array<uint64_t, 4> tail;
};

// Positions in the oldest release's table. The library answers EOPNOTSUPP for an empty one.
enum class Op : uint8_t {
	advise_mr = 0,
	alloc_mw = 2,
	alloc_parent_domain = 4,
	alloc_pd = 5,
	alloc_td = 6,
	attach_mcast = 9,
	bind_mw = 10,
	close_xrcd = 11,
	create_ah = 13,
	create_cq = 15,
	create_cq_ex = 16,
	create_qp = 19,
	create_qp_ex = 20,
	create_srq = 22,
	create_srq_ex = 23,
	dealloc_mw = 25,
	dealloc_pd = 26,
	dealloc_td = 27,
	dereg_mr = 28,
	destroy_ah = 29,
	destroy_cq = 31,
	destroy_qp = 34,
	destroy_srq = 36,
	detach_mcast = 38,
	free_context = 39,
	get_srq_num = 41,
	import_mr = 43,
	import_pd = 44,
	modify_cq = 45,
	modify_qp = 47,
	modify_srq = 49,
	open_qp = 51,
	open_xrcd = 52,
	poll_cq = 53,
	post_recv = 54,
	post_send = 55,
	post_srq_recv = 57,
	query_device_ex = 58,
	query_port = 60,
	query_qp = 61,
	query_rt_values = 63,
	query_srq = 64,
	reg_mr = 68,
	req_notify_cq = 69,
	rereg_mr = 70,
	resize_cq = 71,
	unimport_mr = 74,
	unimport_pd = 75,
};

// The rdma-core release in a name such as "libibverbs.so.1.14.44.0", or 0.
int release_from_file_name(const char *path);
size_t position_of(Op op, int release);

class Operations
{
public:
	template <typename Function> void set(Op op, Function *function)
	{
		set_untyped(op, reinterpret_cast<void *>(function));
	}

	void install(ibv_context &context) const;

private:
	void set_untyped(Op op, void *function);

	std::array<void *, 128> table_{};
};

// Says why on standard error, and does nothing, if the library is not one that we know.
void register_driver(const Driver &driver);

// Takes over command_fd, and closes it if it fails.
ibv_context *make_context(ibv_device *device, int command_fd, uint32_t driver_id);
void free_context(ibv_context *context);
Context *private_context(ibv_context *context);

// RDMAV_ALLOW_DISASSOC_DESTROY is set.
bool may_destroy_after_removal();

} // namespace rove::libibverbs
