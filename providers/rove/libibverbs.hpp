// SPDX-License-Identifier: GPL-2.0-only OR MIT
// All that the provider knows of libibverbs' private interface, whose header is neither shipped
// nor valid C++. One build serves every release with one of the private ABIs below.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include <infiniband/verbs.h>

namespace rove::libibverbs
{

// A private ABI is numbered after the release of rdma-core that introduced it. The Makefile and
// packaging/rove.spec list the same numbers.
inline constexpr std::array private_abis{34, 57, 59, 64, 65};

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
	std::array<uintptr_t, 5> for_the_library;
	// What ib_core says that it supports. While this is 0, the library removes the optional
	// flags, such as relaxed ordering, from each registration.
	uint64_t core_support;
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
	enum Type : int { ordinary = 0, without_address = 1, imported = 2, in_dmabuf = 3 };

	ibv_mr verbs;
	Type type;
	int access;
};

struct Qp {
	using AtomicWrite = void(ibv_qp_ex *, uint32_t rkey, uint64_t address, const void *value);
	using Flush = void(ibv_qp_ex *, uint32_t rkey, uint64_t address, size_t length,
			   uint8_t placement, uint8_t selectivity);

	// What follows wr_abort, the last member that ibv_qp_ex has in every release.
	using Tail = std::array<uintptr_t, 32>;
	static constexpr size_t tail_offset = offsetof(ibv_qp_ex, wr_abort) + sizeof(void *);

	// The IBV_QP_EX_WITH_* flags of ATOMIC WRITE and FLUSH, if the loaded release has them.
	static uint64_t later_operations();
	// Makes ibv_qp_to_qp_ex() succeed. Each function is used if this release has it.
	void mark_extended(AtomicWrite *atomic_write, Flush *flush);

	union {
		ibv_qp verbs;
		ibv_qp_ex extended;
		std::array<std::byte, tail_offset + sizeof(Tail)> bytes;
	};
};

// The library answers EOPNOTSUPP for an operation that is not set.
enum class Op : uint8_t {
	advise_mr,
	alloc_dm,
	alloc_mw,
	alloc_parent_domain,
	alloc_pd,
	alloc_td,
	attach_mcast,
	bind_mw,
	close_xrcd,
	create_ah,
	create_cq,
	create_cq_ex,
	create_qp,
	create_qp_ex,
	create_srq,
	create_srq_ex,
	dealloc_mw,
	dealloc_pd,
	dealloc_td,
	dereg_mr,
	destroy_ah,
	destroy_cq,
	destroy_qp,
	destroy_srq,
	detach_mcast,
	free_context,
	free_dm,
	get_srq_num,
	import_dm,
	import_mr,
	import_pd,
	modify_cq,
	modify_qp,
	modify_srq,
	open_qp,
	open_xrcd,
	poll_cq,
	post_recv,
	post_send,
	post_srq_recv,
	query_device_ex,
	query_port,
	query_qp,
	query_rt_values,
	query_srq,
	reg_dm_mr,
	reg_dmabuf_mr,
	reg_mr,
	req_notify_cq,
	rereg_mr,
	resize_cq,
	unimport_dm,
	unimport_mr,
	unimport_pd,
	count,
};

class Operations
{
public:
	template <typename Function> void set(Op op, Function *function)
	{
		functions_[static_cast<size_t>(op)] = reinterpret_cast<void *>(function);
	}

	// Returns 0 or an errno. Says why on standard error if the library's table is unknown.
	int install(ibv_context &context) const;

private:
	std::array<void *, static_cast<size_t>(Op::count)> functions_{};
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
