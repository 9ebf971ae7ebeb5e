// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Linux 7.2 */
#include <rdma/ib_umem.h>

static __maybe_unused void probe(struct ib_device *ibdev)
{
	ib_umem_get_va(ibdev, 0, 0, 0);
}
