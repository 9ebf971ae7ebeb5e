// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* rove: RDMA Over Vanilla Ethernet. Documentation/architecture.md is the map. */
#include <linux/kmod.h>
#include <linux/module.h>
#include <rove/version.h>

#include "conn/peer.h"
#include "device/device.h"
#include "net/endpoint.h"
#include "net/frame.h"
#include "net/inject.h"
#include "net/pages.h"
#include "qp/qp.h"
#include "sched/doorbell.h"

static int __init rove_init(void)
{
	int err;

	rove_runs_init();
	rove_qps_init();
	rove_doorbells_init();
	rove_sysfs_init();
	rove_inject_init();
	rove_rx_set_handlers(rove_qp_rcv, rove_gid_count_stray);

	err = rove_journal_init();
	if (err)
		return err;
	err = rove_frame_init();
	if (err)
		goto exit_journal;
	err = rove_engines_init();
	if (err)
		goto exit_frame;
	err = rove_endpoints_init();
	if (err)
		goto exit_engines;
	err = rove_netdev_init();
	if (err)
		goto exit_endpoints;
	rove_links_init();
	/*
	 * ib_cm answers "rovectl doctor" on other hosts, even if no program here uses it. As a
	 * soft dependency, it would make "modprobe -r rove" fail whenever something does.
	 */
	request_module("ib_cm");
	return 0;

exit_endpoints:
	rove_endpoints_exit();
exit_engines:
	rove_engines_exit();
exit_frame:
	rove_frame_exit();
exit_journal:
	rove_journal_exit();
	return err;
}

static void __exit rove_exit(void)
{
	rove_links_exit();
	rove_netdev_exit();
	rove_endpoints_exit();
	rove_doorbells_exit();
	rove_engines_exit();
	rove_inject_exit();
	rove_frame_exit();
	rove_journal_exit();
	rove_pages_exit();
	rove_qps_exit();
}

module_init(rove_init);
module_exit(rove_exit);

MODULE_DESCRIPTION("Software RoCEv2 adapter");
MODULE_LICENSE("Dual MIT/GPL");
MODULE_VERSION(ROVE_VERSION);
