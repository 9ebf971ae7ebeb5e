// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "layout.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

#include <dlfcn.h>

namespace rove::libibverbs
{
namespace
{

constexpr size_t nowhere = table_size;

template <typename T> bool find(void *handle, const char *name, T &symbol)
{
	symbol = reinterpret_cast<T>(dlsym(handle, name));
	return symbol != nullptr;
}

// To learn the order of the table of operations, we give libibverbs a table of markers. Each marker
// ignores its arguments, and records its own position when it is called.
using Marker = void *(*)();

thread_local size_t last_called;

template <size_t position> void *marker()
{
	last_called = position;
	return nullptr;
}

template <size_t... position> constexpr auto make_markers(std::index_sequence<position...> /*all*/)
{
	return std::array<Marker, table_size>{marker<position>...};
}

constexpr auto markers = make_markers(std::make_index_sequence<table_size>{});

template <typename Function> size_t position_of(Function *slot)
{
	const auto address = reinterpret_cast<uintptr_t>(slot);

	return std::ranges::find(markers, address,
				 [](Marker one) { return reinterpret_cast<uintptr_t>(one); }) -
	       markers.begin();
}

// The library copies most operations into the context, whose layout is public.
void find_copied(ibv_context &context, Positions &positions)
{
	const verbs_context &extended = *verbs_get_ctx(&context);
	const ibv_context_ops &ops = context.ops;
	const auto found = [&](Op op, auto *slot) {
		positions[static_cast<size_t>(op)] = position_of(slot);
	};

	found(Op::advise_mr, extended.advise_mr);
	found(Op::alloc_dm, extended.alloc_dm);
	found(Op::alloc_mw, ops.alloc_mw);
	found(Op::alloc_parent_domain, extended.alloc_parent_domain);
	found(Op::alloc_pd, ops._compat_alloc_pd);
	found(Op::alloc_td, extended.alloc_td);
	found(Op::attach_mcast, ops._compat_attach_mcast);
	found(Op::bind_mw, ops.bind_mw);
	found(Op::close_xrcd, extended.close_xrcd);
	found(Op::create_ah, ops._compat_create_ah);
	found(Op::create_cq, ops._compat_create_cq);
	found(Op::create_qp, ops._compat_create_qp);
	found(Op::create_qp_ex, extended.create_qp_ex);
	found(Op::create_srq, ops._compat_create_srq);
	found(Op::create_srq_ex, extended.create_srq_ex);
	found(Op::dealloc_mw, ops.dealloc_mw);
	found(Op::dealloc_pd, ops._compat_dealloc_pd);
	found(Op::dealloc_td, extended.dealloc_td);
	found(Op::dereg_mr, ops._compat_dereg_mr);
	found(Op::destroy_ah, ops._compat_destroy_ah);
	found(Op::destroy_cq, ops._compat_destroy_cq);
	found(Op::destroy_qp, ops._compat_destroy_qp);
	found(Op::destroy_srq, ops._compat_destroy_srq);
	found(Op::detach_mcast, ops._compat_detach_mcast);
	found(Op::free_dm, extended.free_dm);
	found(Op::get_srq_num, extended.get_srq_num);
	found(Op::modify_cq, extended.modify_cq);
	found(Op::modify_qp, ops._compat_modify_qp);
	found(Op::modify_srq, ops._compat_modify_srq);
	found(Op::open_qp, extended.open_qp);
	found(Op::open_xrcd, extended.open_xrcd);
	found(Op::poll_cq, ops.poll_cq);
	found(Op::post_recv, ops.post_recv);
	found(Op::post_send, ops.post_send);
	found(Op::post_srq_recv, ops.post_srq_recv);
	found(Op::query_device_ex, extended.query_device_ex);
	found(Op::query_qp, ops._compat_query_qp);
	found(Op::query_rt_values, extended.query_rt_values);
	found(Op::query_srq, ops._compat_query_srq);
	found(Op::reg_dm_mr, extended.reg_dm_mr);
	found(Op::reg_mr, ops._compat_reg_mr);
	found(Op::req_notify_cq, ops.req_notify_cq);
	found(Op::rereg_mr, ops._compat_rereg_mr);
	found(Op::resize_cq, ops._compat_resize_cq);

	// libibverbs does not copy create_cq_ex into the context, nor call it before the device is
	// open. Its table is sorted by name, so create_cq_ex is known only if there is exactly one
	// entry between create_cq and create_flow.
	const size_t create_cq = position_of(ops._compat_create_cq);

	if (position_of(extended.ibv_create_flow) == create_cq + 2)
		positions[static_cast<size_t>(Op::create_cq_ex)] = create_cq + 1;
}

// libibverbs calls the remaining operations from public functions that do nothing else, so we call
// each of those and see which marker runs.
void find_called(const Library &library, ibv_context &context, Positions &positions)
{
	const auto found = [&](Op op, auto *function, auto... arguments) {
		last_called = nowhere;
		function(arguments...);
		positions[static_cast<size_t>(op)] = last_called;
	};
	ibv_port_attr port{};
	ibv_pd pd{};
	ibv_mr mr{};
	ibv_dm dm{};

	pd.context = mr.context = dm.context = &context;
	found(Op::import_dm, library.import_dm, &context, 0U);
	found(Op::import_mr, library.import_mr, &pd, 0U);
	found(Op::import_pd, library.import_pd, &context, 0U);
	found(Op::query_port, library.query_port, &context, uint8_t{1}, &port);
	found(Op::reg_dmabuf_mr, library.reg_dmabuf_mr, &pd, 0U, 0U, 0U, -1, 0);
	found(Op::unimport_dm, library.unimport_dm, &dm);
	found(Op::unimport_mr, library.unimport_mr, &mr);
	found(Op::unimport_pd, library.unimport_pd, &pd);
	found(Op::free_context, library.close_device, &context);
}

} // namespace

Context *private_context(ibv_context *context)
{
	return reinterpret_cast<Context *>(reinterpret_cast<std::byte *>(context + 1) -
					   verbs_get_ctx(context)->sz);
}

bool Library::find_symbols(void *handle)
{
	return find(handle, "_verbs_init_and_alloc_context", alloc_context) &&
	       find(handle, "verbs_set_ops", set_ops) &&
	       find(handle, "verbs_uninit_context", uninit_context) &&
	       find(handle, "verbs_allow_disassociate_destroy", may_destroy_after_removal) &&
	       find(handle, "ibv_close_device", close_device) &&
	       find(handle, "ibv_import_dm", import_dm) &&
	       find(handle, "ibv_reg_dmabuf_mr", reg_dmabuf_mr) &&
	       find(handle, "ibv_unimport_dm", unimport_dm) &&
	       find(handle, "ibv_import_mr", import_mr) &&
	       find(handle, "ibv_import_pd", import_pd) &&
	       find(handle, "ibv_qp_to_qp_ex", qp_to_qp_ex) &&
	       find(handle, "ibv_query_port", query_port) &&
	       find(handle, "ibv_unimport_mr", unimport_mr) &&
	       find(handle, "ibv_unimport_pd", unimport_pd);
}

// A verbs_context grows at its front, and ends in the ibv_context, which begins with the device.
ibv_context *Library::make_context(ibv_device *device, int command_fd, uint32_t driver_id) const
{
	constexpr size_t room_to_grow = 2048;
	auto **words = static_cast<ibv_device **>(alloc_context(
		device, command_fd, sizeof(verbs_context) + room_to_grow, nullptr, driver_id));

	while (words && *words != device)
		words++;
	return reinterpret_cast<ibv_context *>(words);
}

void Library::free_context(ibv_context *context) const
{
	Context *whole = private_context(context);

	uninit_context(whole);
	std::free(whole);
}

std::optional<Positions> find_positions(const Library &library, ibv_context &scratch)
{
	Positions positions;

	positions.fill(nowhere);
	library.set_ops(private_context(&scratch), markers.data());
	find_copied(scratch, positions);
	find_called(library, scratch, positions);
	if (std::ranges::count(positions, nowhere))
		return std::nullopt;
	return positions;
}

std::optional<size_t> find_qp_mask(const Library &library)
{
	constexpr size_t room_after = 4;

	for (size_t word = 0; word < Qp::Tail{}.size() - room_after; word++) {
		Qp qp{.bytes = {}};

		std::memcpy(&qp.bytes[Qp::tail_offset + word * sizeof(uintptr_t)], &is_extended,
			    sizeof(is_extended));
		if (library.qp_to_qp_ex(&qp.verbs) == &qp.extended)
			return word;
	}
	return std::nullopt;
}

} // namespace rove::libibverbs
