// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The provider's part of the "strict" setting. Each strict work queue has a ledger, which knows
// where in the program its requests were posted.
#pragma once

#include <infiniband/verbs.h>

#include "work_queue.hpp"

namespace rove
{

enum class QueueKind { send, send_all_signalled, receive, shared_receive };

// Does nothing unless `queue` has a strict ring, or if memory is short. `qpn` is 0 for an SRQ.
void open_ledger(WorkQueue &queue, QueueKind kind, ibv_context *context, uint32_t qpn);
// These are due before the rings are unmapped. A queue need not have a ledger.
void close_ledger(WorkQueue &queue);
void close_ledgers_of(const ibv_context *context);

} // namespace rove
