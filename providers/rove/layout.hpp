// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Two of libibverbs' layouts change between releases that have the same private ABI: its table
// of operations, and its QP. These ask the loaded library where things are in them.
#pragma once

#include <optional>

#include "libibverbs.hpp"

namespace rove::libibverbs
{

// Looked up at run time, because symbol versions change with the private ABI.
struct Library {
	bool find_symbols(void *handle);

	// Takes over command_fd, and closes it if it fails.
	ibv_context *make_context(ibv_device *device, int command_fd, uint32_t driver_id) const;
	void free_context(ibv_context *context) const;

	void *(*alloc_context)(ibv_device *, int command_fd, size_t size, void *offset,
			       uint32_t driver_id);
	void (*set_ops)(Context *, const void *table);
	void (*uninit_context)(Context *);
	const bool *may_destroy_after_removal;

	// Public functions whose behaviour shows a layout.
	int (*close_device)(ibv_context *);
	ibv_dm *(*import_dm)(ibv_context *, uint32_t);
	ibv_mr *(*import_mr)(ibv_pd *, uint32_t handle);
	ibv_mr *(*reg_dmabuf_mr)(ibv_pd *, uint64_t, size_t, uint64_t, int, int);
	void (*unimport_dm)(ibv_dm *);
	ibv_pd *(*import_pd)(ibv_context *, uint32_t handle);
	ibv_qp_ex *(*qp_to_qp_ex)(ibv_qp *);
	int (*query_port)(ibv_context *, uint8_t port, ibv_port_attr *);
	void (*unimport_mr)(ibv_mr *);
	void (*unimport_pd)(ibv_pd *);
};

// Longer than the table of any release, since the library reads as much as it knows of.
constexpr size_t table_size = 256;

// Where each Op is in the library's table.
using Positions = std::array<size_t, static_cast<size_t>(Op::count)>;

// Overwrites the operations of `scratch`, so that context must not be used afterwards.
std::optional<Positions> find_positions(const Library &library, ibv_context &scratch);

// The index in a Qp::Tail of the mask that has is_extended.
std::optional<size_t> find_qp_mask(const Library &library);
constexpr uint32_t is_extended = 2;

} // namespace rove::libibverbs
