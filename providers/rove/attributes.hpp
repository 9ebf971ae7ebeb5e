// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Converts address vectors and QP attributes between libibverbs' structures and the kernel's.
#pragma once

#include <infiniband/verbs.h>
#include <rdma/ib_user_verbs.h>

namespace rove
{

void to_kernel(const ibv_ah_attr &from, ib_uverbs_ah_attr &to);
// Reads only what `mask` selects: programs leave the rest uninitialized.
void to_kernel(const ibv_qp_attr &from, int mask, ib_uverbs_modify_qp &to);
void from_kernel(const ib_uverbs_query_qp_resp &from, ibv_qp_attr &to);

// Several of the kernel's structures have these five fields, under the same names.
template <typename From, typename To> void copy_capacities(const From &from, To &to)
{
	to.max_send_wr = from.max_send_wr;
	to.max_recv_wr = from.max_recv_wr;
	to.max_send_sge = from.max_send_sge;
	to.max_recv_sge = from.max_recv_sge;
	to.max_inline_data = from.max_inline_data;
}

} // namespace rove
