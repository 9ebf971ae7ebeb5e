// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The provider's part of the "strict" setting. Each strict work queue has a ledger, which knows
// where in the program its requests were posted.
#pragma once

#include <atomic>

#include <infiniband/verbs.h>

#include "work_queue.hpp"

namespace rove
{

enum class QueueKind { send, send_all_signalled, receive, shared_receive };

// Does nothing unless `queue` has a strict ring, or if memory is short. `qpn` is 0 for an SRQ.
void open_ledger(WorkQueue &queue, QueueKind kind, ibv_context *context, uint32_t qpn);
// Call one of these before the rings are unmapped. They accept a queue that has no ledger.
void close_ledger(WorkQueue &queue);
void close_ledgers_of(const ibv_context *context);

// A program must poll again after it has armed a CQ, for a completion may have come just before.
// That is rare, and rarer still while strict holds requests back. So call this before arming a CQ,
// if there are ledgers: now and then it sleeps for longer than most requests are held.
void hesitate_to_arm();
inline std::atomic<uint32_t> ledger_count;

} // namespace rove
