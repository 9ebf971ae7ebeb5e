// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Tells the kernel's journal of the refusals that rove's module never sees: those of the provider
// itself, and of ib_core.
#pragma once

#include <infiniband/verbs.h>
#include <rove/abi.h>

#include "command.hpp"

namespace rove
{

struct Qp;

[[gnu::format(printf, 4, 5)]] void report(const ibv_context *context, rove_report_kind kind,
					  uint32_t qpn, const char *format, ...);

[[gnu::cold]] void explain_command(const ibv_context *context, uint32_t opcode, Input request,
				   int error);
// `qpn` is 0 for an AH.
[[gnu::cold]] void explain_path(ibv_context *context, uint32_t qpn, const ibv_ah_attr &path,
				int error);
[[gnu::cold]] void explain_port(const ibv_qp &qp, unsigned port);
// `wr` is null for the ibv_wr_*() calls.
[[gnu::cold]] void explain_post(Qp &qp, const ibv_send_wr *wr, int error);
[[gnu::cold]] void explain_post(Qp &qp, const ibv_recv_wr *wr, int error);

} // namespace rove
