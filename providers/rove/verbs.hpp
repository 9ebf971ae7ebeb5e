// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Each source file that implements verbs has a function that adds them to a context's operations.
#pragma once

#include "libibverbs.hpp"

namespace rove
{

void add_query_verbs(libibverbs::Operations &operations);
void add_domain_verbs(libibverbs::Operations &operations);
void add_memory_verbs(libibverbs::Operations &operations);
void add_device_memory_verbs(libibverbs::Operations &operations);
void add_ah_verbs(libibverbs::Operations &operations);
void add_cq_verbs(libibverbs::Operations &operations);
void add_srq_verbs(libibverbs::Operations &operations);
void add_qp_verbs(libibverbs::Operations &operations);
void add_post_verbs(libibverbs::Operations &operations);

} // namespace rove
