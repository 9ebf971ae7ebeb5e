// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The sysfs file "inject". Writing a line adds a rule, and writing "clear" removes all.
 * Reading lists them. It takes only the one form that rovectl writes.
 */
#include <linux/inet.h>
#include <linux/rtnetlink.h>

#include "compat/workqueue.h"
#include "device/device.h"
#include "qp/qp.h"

#define RULE_FORMAT \
	" share=%u after=%u count=%u seed=%u for=%u qpn=%u pid=%u opcodes=%u value=%u peer="

static bool inject_value_is_valid(enum rove_action action, u32 value)
{
	if (action == ROVE_INJECT_FAIL || action == ROVE_INJECT_FAIL_RECV)
		return value && value <= IB_WC_GENERAL_ERR;
	if (action == ROVE_INJECT_REFUSE)
		return value && value <= EHWPOISON;
	return value <= 60 * USEC_PER_SEC;
}

static int inject_parse(const char *line, struct rove_rule *rule)
{
	char name[16], peer[48], excess;
	int action;

	if (sscanf(line, "%15s" RULE_FORMAT "%47s %c", name, &rule->share, &rule->after,
		   &rule->count, &rule->seed, &rule->lasts_ms, &rule->qpn, &rule->pid,
		   &rule->opcodes, &rule->value, peer, &excess) != 11)
		return -EINVAL;
	action = match_string(rove_action_names, ROVE_ACTIONS, name);
	if (action < 0 || rule->share > ROVE_ALL_SHARES ||
	    !inject_value_is_valid(action, rule->value) ||
	    !in6_pton(peer, -1, rule->peer.s6_addr, '\0', NULL))
		return -EINVAL;
	rule->action = action;
	if (!rule->pid)
		return 0;

	/* The writer may be in a container. */
	rcu_read_lock();
	rule->pid = pid_nr(find_vpid(rule->pid));
	rcu_read_unlock();
	return rule->pid ? 0 : -ESRCH;
}

/* Takes the port down or brings it back, as the rules now say. */
static void inject_update_port(struct rove_device *device)
{
	unsigned long wait = rove_rules_update_port_down(&device->port.rules);

	if (device->port.active && device->port.rules.port_down)
		atomic_inc(&device->link_downed);
	rove_netdev_follow(device->ndev);
	if (wait)
		mod_delayed_work(system_dfl_wq, &device->rules_work, wait);
}

void rove_inject_rules_work(struct work_struct *work)
{
	rtnl_lock();
	inject_update_port(container_of(work, struct rove_device, rules_work.work));
	rtnl_unlock();
}

/* The rules port_down and device_fatal act at once, on the whole device. */
static void inject_on_device(struct rove_port *port, enum rove_action action)
{
	struct ib_event fatal = { .device = port->ibdev, .event = IB_EVENT_DEVICE_FATAL };
	const struct rove_owner nobody = { .port = port };

	rove_rules_fire(&nobody, action, ROVE_RULE_OTHER, NULL);
	if (action == ROVE_INJECT_DEVICE_FATAL) {
		ib_dispatch_event(&fatal);
		rove_qps_fail(port);
	}
}

static ssize_t inject_store(struct device *dev, struct device_attribute *attr, const char *buf,
			    size_t count)
{
	struct rove_port *port = to_rove_port(rdma_device_to_ibdev(dev));
	bool clears = sysfs_streq(buf, "clear");
	struct rove_rule rule = {};
	int err;

	if (!rove_may_administer(port->ibdev))
		return -EPERM;
	err = clears ? 0 : inject_parse(buf, &rule);
	if (err)
		return err;
	if (!ib_device_try_get(port->ibdev))
		return -ENODEV;

	rtnl_lock();
	if (clears)
		rove_rules_clear(&port->rules);
	else
		err = rove_rules_add(&port->rules, &rule);
	inject_update_port(to_rove_device(port->ibdev));
	rtnl_unlock();
	if (!err && rule.action >= ROVE_INJECT_PORT_DOWN)
		inject_on_device(port, rule.action);
	ib_device_put(port->ibdev);
	return err ?: count;
}

static ssize_t inject_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	struct rove_rules *rules = &to_rove_port(rdma_device_to_ibdev(dev))->rules;
	const struct rove_rule *rule;
	int len = 0;

	if (!rove_may_administer(rdma_device_to_ibdev(dev)))
		return -EPERM;
	spin_lock_bh(&rules->lock);
	for (rule = rules->all; rule < rules->all + rules->length; rule++)
		len += sysfs_emit_at(buf, len, "%s" RULE_FORMAT "%pI6c seen=%u fired=%u\n",
				     rove_action_names[rule->action], rule->share, rule->after,
				     rule->count, rule->seed, rule->lasts_ms, rule->qpn, rule->pid,
				     rule->opcodes, rule->value, &rule->peer, rule->seen,
				     rule->fired);
	spin_unlock_bh(&rules->lock);
	return len;
}

struct device_attribute rove_attr_inject = __ATTR(inject, 0600, inject_show, inject_store);
