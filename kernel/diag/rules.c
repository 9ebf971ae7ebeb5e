// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/jhash.h>
#include <rdma/ib_cm.h>

#include "object/port.h"
#include "proto/packet.h"

#define MANAGEMENT_QPN	1

/* How the connection manager's REQ and SIDR_REQ both begin. */
struct cm_request {
	struct ib_mad_hdr header;
	__be32 id;
	__be32 other;
	__be64 service_id;
};

DEFINE_STATIC_KEY_FALSE(rove_rules_exist);

const char *const rove_action_names[ROVE_ACTIONS] = {
	"drop", "delay", "reorder", "duplicate", "corrupt", "ecn", "partition", "reject",
	"no_answer", "refuse", "fail", "fail_recv", "rnr", "cq_overrun", "port_down",
	"device_fatal",
};

/* Each is a format of its own, so that the journal does not take one for a repeat of another. */
static const char *const sentences[ROVE_ACTIONS] = {
	"rule %u has dropped a packet",
	"rule %u has delayed a packet",
	"rule %u has let a packet be overtaken",
	"rule %u has sent a packet twice",
	"rule %u has corrupted a packet",
	"rule %u has marked a packet as congested",
	"rule %u has dropped a packet to or from {peer}",
	"rule %u has rejected a connection from {peer}",
	"rule %u has left a connection from {peer} unanswered",
	"rule %u has refused a verb",
	"rule %u has failed a request",
	"rule %u has failed a receive",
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
	rules->all[rules->length].ends = jiffies + msecs_to_jiffies(rule->lasts_ms);
	WRITE_ONCE(rules->length, rules->length + 1);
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
	rules->unanswered_count = 0;
	spin_unlock_bh(&rules->lock);
	static_branch_dec(&rove_rules_exist);
}

static bool rule_has_ended(const struct rove_rule *rule, unsigned long now)
{
	return rule->lasts_ms && time_after_eq(now, rule->ends);
}

/* Call after each change. Return: in how many jiffies to call it again, or 0. */
unsigned long rove_rules_update_port_down(struct rove_rules *rules)
{
	const struct rove_rule *rule, *holder = NULL;
	unsigned long now = jiffies;

	for (rule = rules->all; rule < rules->all + rules->length; rule++)
		if (rule->action == ROVE_INJECT_PORT_DOWN && !rule_has_ended(rule, now))
			holder = rule;
	WRITE_ONCE(rules->port_down, !!holder);
	return holder && holder->lasts_ms ? holder->ends - now : 0;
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
	if (owner->qpn == MANAGEMENT_QPN && (rule->action > ROVE_INJECT_ECN || !rule->qpn))
		return false;
	if (!ipv6_addr_any(&rule->peer) &&
	    !(owner->peer && ipv6_addr_equal(&rule->peer, owner->peer)))
		return false;
	return !rule_has_ended(rule, jiffies) && (!rule->qpn || rule->qpn == owner->qpn) &&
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

/* If a rule fires, *@value gets its value, unless that pointer is NULL. */
bool rove_rules_fire(const struct rove_owner *owner, enum rove_action action, u32 opcode,
		     u32 *value)
{
	struct rove_rules *rules = &owner->port->rules;
	u32 i, fired = 0;

	if (!READ_ONCE(rules->length))
		return false;

	spin_lock_bh(&rules->lock);
	for (i = 0; i < rules->length; i++) {
		struct rove_rule *rule = &rules->all[i];

		if (rule->action != action || !rule_selects(rule, owner, opcode) ||
		    !rule_fires(rule))
			continue;
		fired = i + 1;
		if (value)
			*value = rule->value;
	}
	spin_unlock_bh(&rules->lock);
	if (fired)
		rove_why(owner, ROVE_ERR_INJECTED, sentences[action], fired);
	return fired;
}

int rove_rules_refuse(struct rove_port *port, u32 qpn, u32 verb)
{
	const struct rove_owner caller = rove_current_owner(port, qpn);
	u32 error;

	return rove_rules_fire(&caller, ROVE_INJECT_REFUSE, verb, &error) ? -(int)error : 0;
}

/* Return: whether a packet to or from @peer is lost, whichever QP it is of. */
bool rove_rules_cut_off(struct rove_port *port, const struct in6_addr *peer)
{
	const struct rove_owner nobody = { .port = port, .peer = peer };

	return READ_ONCE(port->rules.port_down) ||
	       rove_rules_fire(&nobody, ROVE_INJECT_PARTITION, ROVE_RULE_OTHER, NULL);
}

/* The peer sends a request again if it gets no answer, and those copies must get none either. */
static bool rules_ignore_request(const struct rove_owner *owner, __be32 id)
{
	struct rove_rules *rules = &owner->port->rules;
	const u32 size = ARRAY_SIZE(rules->unanswered);
	bool is_known = false;
	u32 i;

	spin_lock(&rules->lock);
	for (i = 0; i < min(rules->unanswered_count, size); i++)
		is_known |= rules->unanswered[i] == id;
	spin_unlock(&rules->lock);
	if (is_known || !rove_rules_fire(owner, ROVE_INJECT_NO_ANSWER, ROVE_RULE_OTHER, NULL))
		return is_known;

	spin_lock(&rules->lock);
	rules->unanswered[rules->unanswered_count++ % size] = id;
	spin_unlock(&rules->lock);
	return true;
}

/*
 * @mad has arrived for QP1. To have a connection rejected, this changes it to ask for a service
 * that nobody offers. Call with BHs off. Return: false if it is to be dropped.
 */
bool rove_rules_admit_mad(struct rove_port *port, const struct in6_addr *peer, void *mad)
{
	const struct rove_owner nobody = { .port = port, .peer = peer };
	struct cm_request *request = mad;

	if (request->header.mgmt_class != IB_MGMT_CLASS_CM ||
	    (request->header.attr_id != CM_REQ_ATTR_ID &&
	     request->header.attr_id != CM_SIDR_REQ_ATTR_ID))
		return true;
	if (rules_ignore_request(&nobody, request->id))
		return false;
	if (rove_rules_fire(&nobody, ROVE_INJECT_REJECT, ROVE_RULE_OTHER, NULL))
		request->service_id = 0;
	return true;
}
