// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* rove: RDMA Over Vanilla Ethernet. Documentation/architecture.md is the map. */
#include <linux/module.h>
#include <rove/version.h>

#include "device/device.h"
#include "net/endpoint.h"
#include "net/output.h"
#include "net/pages.h"
#include "transport/dispatch.h"
#include "transport/qp.h"
#include "verbs/plug.h"

static int __init rove_init(void)
{
	int err;

	rove_qps_init();
	rove_plugs_init();
	rove_sysfs_init();
	rove_rx_set_handler(rove_dispatch);

	err = rove_output_init();
	if (err)
		return err;
	err = rove_engines_init();
	if (err)
		goto exit_output;
	err = rove_endpoints_init();
	if (err)
		goto exit_engines;
	err = rove_netdev_init();
	if (err)
		goto exit_endpoints;
	rove_links_init();
	return 0;

exit_endpoints:
	rove_endpoints_exit();
exit_engines:
	rove_engines_exit();
exit_output:
	rove_output_exit();
	return err;
}

static void __exit rove_exit(void)
{
	rove_links_exit();
	rove_netdev_exit();
	rove_endpoints_exit();
	rove_plugs_exit();
	rove_engines_exit();
	rove_output_exit();
	rove_pages_exit();
	rove_qps_exit();
}

module_init(rove_init);
module_exit(rove_exit);

MODULE_DESCRIPTION("Software RoCEv2 adapter");
MODULE_LICENSE("Dual MIT/GPL");
MODULE_VERSION(ROVE_VERSION);
