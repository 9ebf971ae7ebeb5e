// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Linux 6.17 */
#include <linux/workqueue.h>

static __maybe_unused void probe(struct work_struct *work)
{
	queue_work(system_dfl_wq, work);
}
