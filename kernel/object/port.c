// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "object/port.h"

/* The caller must call rove_port_release() even if this fails. */
int rove_port_init(struct rove_port *port, struct ib_device *ibdev)
{
	port->ibdev = ibdev;
	rove_users_init(&port->users);
	spin_lock_init(&port->rules.lock);
	rove_table_init(&port->keys, 1);
	rove_table_init(&port->xrc_srqs, 1);
	rove_table_init(&port->ahs, 1);
	mutex_init(&port->groups_lock);
	INIT_LIST_HEAD(&port->groups);
	rove_settings_init(&port->settings);
	return rove_stats_init(&port->stats);
}

void rove_port_release(struct rove_port *port)
{
	rove_rules_clear(&port->rules);
	rove_stats_release(&port->stats);
	rove_table_release(&port->ahs);
	rove_table_release(&port->xrc_srqs);
	rove_table_release(&port->keys);
}
