// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The sysfs file "inject". Writing a line adds a rule, and writing "clear" removes all.
 * Reading lists them. It takes only the one form that rovectl writes.
 */
#include "device/device.h"
#include "qp/qp.h"

#define RULE_FORMAT	" share=%u after=%u count=%u seed=%u qpn=%u pid=%u opcodes=%u value=%u"
#define MAX_DELAY_US	(60 * USEC_PER_SEC)

static DEFINE_MUTEX(inject_lock);	/* serializes changes to rules, with their events */

static void inject_event(struct rove_port *port, enum ib_event_type type)
{
	struct ib_event event = {
		.device = port->ibdev, .event = type, .element.port_num = ROVE_PORT_NUM,
	};

	ib_dispatch_event(&event);
}

static int inject_parse(const char *line, struct rove_rule *rule)
{
	char name[16], excess;
	int action;

	if (sscanf(line, "%15s" RULE_FORMAT " %c", name, &rule->share, &rule->after, &rule->count,
		   &rule->seed, &rule->qpn, &rule->pid, &rule->opcodes, &rule->value, &excess) != 9)
		return -EINVAL;
	action = match_string(rove_action_names, ROVE_ACTIONS, name);
	if (action < 0 || rule->share > ROVE_ALL_SHARES || rule->value > MAX_DELAY_US)
		return -EINVAL;
	if (action == ROVE_INJECT_FAIL && (!rule->value || rule->value > IB_WC_GENERAL_ERR))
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

/* These two act at once, on the whole device. */
static void inject_on_device(struct rove_port *port, enum rove_action action)
{
	const struct rove_owner nobody = { .port = port };

	local_bh_disable();
	rove_rules_fire(&nobody, action, ROVE_RULE_OTHER, NULL);
	local_bh_enable();
	if (action == ROVE_INJECT_DEVICE_FATAL) {
		inject_event(port, IB_EVENT_DEVICE_FATAL);
		rove_qps_fail(port);
	}
}

static ssize_t inject_store(struct device *dev, struct device_attribute *attr, const char *buf,
			    size_t count)
{
	struct rove_port *port = to_rove_port(rdma_device_to_ibdev(dev));
	bool clears = sysfs_streq(buf, "clear"), was_down;
	struct rove_rule rule = {};
	int err;

	if (!rove_may_administer(port->ibdev))
		return -EPERM;
	err = clears ? 0 : inject_parse(buf, &rule);
	if (err)
		return err;
	if (!ib_device_try_get(port->ibdev))
		return -ENODEV;

	mutex_lock(&inject_lock);
	was_down = port->rules.port_down;
	if (clears)
		rove_rules_clear(&port->rules);
	else
		err = rove_rules_add(&port->rules, &rule);
	if (!err && rule.action >= ROVE_INJECT_PORT_DOWN)
		inject_on_device(port, rule.action);
	if (port->rules.port_down != was_down && READ_ONCE(port->active))
		inject_event(port, was_down ? IB_EVENT_PORT_ACTIVE : IB_EVENT_PORT_ERR);
	mutex_unlock(&inject_lock);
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
		len += sysfs_emit_at(buf, len, "%s" RULE_FORMAT " seen=%u fired=%u\n",
				     rove_action_names[rule->action], rule->share, rule->after,
				     rule->count, rule->seed, rule->qpn, rule->pid, rule->opcodes,
				     rule->value, rule->seen, rule->fired);
	spin_unlock_bh(&rules->lock);
	return len;
}

struct device_attribute rove_attr_inject = __ATTR(inject, 0600, inject_show, inject_store);
