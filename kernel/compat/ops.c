// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "compat/rdma.h"

#ifdef HAVE_REPORT_PORT_EVENT
/* device/netdev.c reports these on every kernel. Without this, ib_core would repeat them. */
static void report_port_event(struct ib_device *ibdev, struct net_device *ndev, unsigned long event)
{
}
#endif

#ifdef HAVE_COUNTER_INIT
/* ib_core calls this of any driver that binds counters. */
static void counter_init(struct rdma_counter *counter)
{
}
#endif

const struct ib_device_ops rove_compat_ops = {
#ifdef HAVE_REPORT_PORT_EVENT
	.report_port_event = report_port_event,
#endif
#ifdef HAVE_COUNTER_INIT
	.counter_init = counter_init,
	.size_rdma_counter = sizeof(struct rdma_counter),
#endif
};
