// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Linux 6.11 */
#include <rdma/ib_verbs.h>

static __maybe_unused void probe(struct ib_device *ibdev)
{
	ib_mark_name_assigned_by_user(ibdev);
}
