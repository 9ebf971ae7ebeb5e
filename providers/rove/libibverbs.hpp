// SPDX-License-Identifier: GPL-2.0-only OR MIT
// All that the provider knows of libibverbs' private interface, whose header is neither shipped
// nor valid C++. It is the same from the oldest release below to the newest.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include <infiniband/verbs.h>

namespace rove::libibverbs
{

constexpr int oldest_release = 44;
constexpr int newest_release = 56;

// The rdma-core release in a name such as "libibverbs.so.1.14.44.0", or 0.
int release_from_file_name(const char *path);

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

struct Driver {
	const char *name = nullptr;
	uint32_t oldest_kernel_abi = 0;
	uint32_t newest_kernel_abi = 0;
	const MatchRule *match_rules = nullptr;
	const void *unused_static_providers = nullptr;
	const void *unused_match_function = nullptr;
	verbs_context *(*alloc_context)(ibv_device *, int command_fd, void *) = nullptr;
	const void *unused_import_context = nullptr;
	Device *(*alloc_device)(void *) = nullptr;
	void (*free_device)(Device *) = nullptr;
};

// The library reads past the end of these two public objects.
struct Mr {
	ibv_mr verbs;
	int type; // 0 is an ordinary MR
	int access;
};

struct Qp {
	union {
		ibv_qp verbs;
		ibv_qp_ex extended;
	};
	// A mask of extensions follows ibv_qp_ex, which grows with the release. Zero is none.
	std::array<uint64_t, 8> zeros;
};

// The positions in the table of operations. The library answers EOPNOTSUPP for an empty one.
enum class Op : uint8_t {
	alloc_pd = 5,
	create_ah = 13,
	create_cq = 15,
	create_qp = 19,
	dealloc_pd = 26,
	dereg_mr = 28,
	destroy_ah = 29,
	destroy_cq = 31,
	destroy_qp = 34,
	free_context = 39,
	modify_qp = 47,
	poll_cq = 53,
	post_recv = 54,
	post_send = 55,
	query_device_ex = 58,
	query_port = 60,
	query_qp = 61,
	reg_mr = 68,
	req_notify_cq = 69,
};

class Operations
{
public:
	template <typename Function> void set(Op op, Function *function)
	{
		table_[static_cast<size_t>(op)] = reinterpret_cast<void *>(function);
	}

private:
	std::array<void *, 76> table_{};
};

extern "C" {
void verbs_register_driver_34(const Driver *driver);
// Closes command_fd if it fails. The result comes from calloc().
// NOLINTNEXTLINE(bugprone-reserved-identifier)
void *_verbs_init_and_alloc_context(ibv_device *device, int command_fd, size_t size,
				    verbs_context *offset_in_object, uint32_t driver_id);
void verbs_set_ops(verbs_context *context, const Operations *operations);
void verbs_uninit_context(verbs_context *context);
// RDMAV_ALLOW_DISASSOC_DESTROY is set.
extern bool verbs_allow_disassociate_destroy;
}

} // namespace rove::libibverbs
