// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Linux 6.13 */
#include <rdma/ib_verbs.h>

static __maybe_unused void probe(struct ib_device *ibdev, struct net_device *ndev)
{
	roce_del_all_netdev_gids(ibdev, 1, ndev);
}
