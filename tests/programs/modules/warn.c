// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/bug.h>
#include <linux/module.h>

static int __init warn_init(void)
{
	WARN_ON(1);
	return 0;
}
module_init(warn_init);

MODULE_DESCRIPTION("Makes the kernel warn, for a test of the test rig");
MODULE_LICENSE("Dual MIT/GPL");
