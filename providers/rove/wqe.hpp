// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Encodes work requests as WQEs. `room` is the number of bytes left in the slot after the WQE. The
// functions return 0 or an errno. Errors that only the kernel can detect, such as a bad key, are
// reported later in a completion.
#pragma once

#include <cstddef>
#include <span>

#include <infiniband/verbs.h>
#include <rove/abi.h>

namespace rove
{

struct Ah {
	ibv_ah verbs;
	// What each request gets a copy of, so that the program may destroy the AH at once.
	rove_send_datagram datagram;
	rove_send_route route;
};

// The parts of encode_send(), for the ibv_wr_*() calls, which supply them one by one.
int encode_operation(const ibv_send_wr &wr, ibv_qp_type type, rove_send_wqe &wqe);
int encode_sges(std::span<const ibv_sge> sges, rove_send_wqe &wqe, size_t room);
int append_inline(const void *data, size_t length, rove_send_wqe &wqe, size_t room);
void encode_destination(ibv_ah *ah, uint32_t qpn, uint32_t qkey, rove_send_wqe &wqe);

int encode_send(const ibv_send_wr &wr, ibv_qp_type type, rove_send_wqe &wqe, size_t room);
int encode_recv(const ibv_recv_wr &wr, rove_recv_wqe &wqe, size_t room);

} // namespace rove
