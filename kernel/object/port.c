// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "object/port.h"

/* rove_port_release() is due even if this fails. */
int rove_port_init(struct rove_port *port)
{
	rove_table_init(&port->keys, 1);
	rove_table_init(&port->xrc_srqs, 1);
	rove_table_init(&port->ahs, 1);
	mutex_init(&port->groups_lock);
	INIT_LIST_HEAD(&port->groups);
	port->segmentation = ROVE_SEGMENTATION_AUTO;
	port->counters = alloc_percpu(struct rove_counters);
	return port->counters ? 0 : -ENOMEM;
}

void rove_port_release(struct rove_port *port)
{
	free_percpu(port->counters);
	rove_table_release(&port->ahs);
	rove_table_release(&port->xrc_srqs);
	rove_table_release(&port->keys);
}

u64 rove_port_counter(const struct rove_port *port, enum rove_counter counter)
{
	u64 sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += READ_ONCE(per_cpu_ptr(port->counters, cpu)->value[counter]);
	return sum;
}
