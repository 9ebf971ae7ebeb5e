// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/jhash.h>

#include "object/port.h"
#include "proto/packet.h"

#define MANAGEMENT_QPN	1

DEFINE_STATIC_KEY_FALSE(rove_rules_exist);

const char *const rove_action_names[ROVE_ACTIONS] = {
	"drop", "delay", "reorder", "duplicate", "corrupt", "fail", "rnr", "cq_overrun",
	"port_down", "device_fatal",
};

/* Each is a format of its own, so that the journal does not take one for a repeat of another. */
static const char *const sentences[ROVE_ACTIONS] = {
	"rule %u has dropped a packet",
	"rule %u has delayed a packet",
	"rule %u has let a packet be overtaken",
	"rule %u has sent a packet twice",
	"rule %u has corrupted a packet",
	"rule %u has failed a request",
	"rule %u has refused a message as if no receive were posted",
	"rule %u has made a CQ overrun",
	"rule %u has taken the port down",
	"rule %u has failed the device",
};

/* May sleep. @rule has been checked. */
int rove_rules_add(struct rove_rules *rules, const struct rove_rule *rule)
{
	if (rules->length == ROVE_MAX_RULES)
		return -ENOSPC;
	if (!rules->length)
		static_branch_inc(&rove_rules_exist);

	spin_lock_bh(&rules->lock);
	rules->all[rules->length] = *rule;
	WRITE_ONCE(rules->length, rules->length + 1);
	WRITE_ONCE(rules->port_down, rules->port_down || rule->action == ROVE_INJECT_PORT_DOWN);
	spin_unlock_bh(&rules->lock);
	return 0;
}

/* May sleep. */
void rove_rules_clear(struct rove_rules *rules)
{
	if (!rules->length)
		return;
	spin_lock_bh(&rules->lock);
	WRITE_ONCE(rules->length, 0);
	WRITE_ONCE(rules->port_down, false);
	spin_unlock_bh(&rules->lock);
	static_branch_dec(&rove_rules_exist);
}

enum rove_rule_opcode rove_rule_opcode_of(u32 traits)
{
	if (traits & ROVE_IS_SEND)
		return ROVE_RULE_SEND;
	if (traits & (ROVE_IS_WRITE | ROVE_IS_PLACEMENT))
		return ROVE_RULE_WRITE;
	if (traits & ROVE_IS_READ)
		return ROVE_RULE_READ;
	if (traits & ROVE_IS_ATOMIC)
		return ROVE_RULE_ATOMIC;
	return traits & ROVE_IS_RESPONSE ? ROVE_RULE_ACK : ROVE_RULE_OTHER;
}

/* The connection manager would not recover from most faults, so QP1 has to be named. */
static bool rule_selects(const struct rove_rule *rule, const struct rove_owner *owner, u32 opcode)
{
	if (owner->qpn == MANAGEMENT_QPN && rule->action > ROVE_INJECT_CORRUPT)
		return false;
	return (rule->qpn ? rule->qpn == owner->qpn : owner->qpn != MANAGEMENT_QPN) &&
	       (!rule->pid || rule->pid == pid_nr(owner->pid)) &&
	       (!rule->opcodes || (rule->opcodes & BIT(opcode)));
}

static bool rule_fires(struct rove_rule *rule)
{
	if (rule->seen++ < rule->after || (rule->count && rule->fired == rule->count) ||
	    reciprocal_scale(jhash_2words(rule->seen, rule->action, rule->seed),
			     ROVE_ALL_SHARES) >= rule->share)
		return false;
	rule->fired++;
	return true;
}

/* Call with BHs off. If a rule fires, *@value gets its value, unless that pointer is NULL. */
bool rove_rules_fire(const struct rove_owner *owner, enum rove_action action,
		     enum rove_rule_opcode opcode, u32 *value)
{
	struct rove_rules *rules = &owner->port->rules;
	u32 i, fired = 0;

	if (!READ_ONCE(rules->length))
		return false;

	spin_lock(&rules->lock);
	for (i = 0; i < rules->length; i++) {
		struct rove_rule *rule = &rules->all[i];

		if (rule->action != action || !rule_selects(rule, owner, opcode) ||
		    !rule_fires(rule))
			continue;
		fired = i + 1;
		if (value)
			*value = rule->value;
	}
	spin_unlock(&rules->lock);
	if (fired)
		rove_why(owner, ROVE_ERR_INJECTED, sentences[action], fired);
	return fired;
}
