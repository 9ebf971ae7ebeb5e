/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The faults that root has asked a port to inject. Each rule counts what it matches, and
 * fires for a share of those, by a hash of that count and its seed. So a run repeats.
 * With no rule on any port, each place that would ask costs one no-op instruction.
 */
#ifndef ROVE_DIAG_RULES_H
#define ROVE_DIAG_RULES_H

#include <linux/jump_label.h>
#include <linux/spinlock.h>

#include "diag/journal.h"
#include "object/user.h"

#define ROVE_MAX_RULES		16
#define ROVE_ALL_SHARES		1000000

enum rove_action {
	/* For packets that the port sends. The value is a time in microseconds. */
	ROVE_INJECT_DROP,
	ROVE_INJECT_DELAY,
	ROVE_INJECT_REORDER,
	ROVE_INJECT_DUPLICATE,
	ROVE_INJECT_CORRUPT,
	ROVE_INJECT_ECN,
	ROVE_INJECT_PARTITION,	/* a packet in either direction */
	ROVE_INJECT_REJECT,	/* a connection request that arrives */
	ROVE_INJECT_NO_ANSWER,	/* the same */
	ROVE_INJECT_REFUSE,	/* a program's verb, with the value as its errno */
	ROVE_INJECT_FAIL,	/* a send request, with the value as its status */
	ROVE_INJECT_FAIL_RECV,	/* the same for a receive */
	ROVE_INJECT_RNR,	/* a message that needs a receive */
	ROVE_INJECT_CQ_OVERRUN,	/* a completion */
	ROVE_INJECT_PORT_DOWN,
	ROVE_INJECT_DEVICE_FATAL,
	ROVE_ACTIONS
};

/* Bit numbers, which rovectl knows too. */
enum rove_rule_opcode {
	ROVE_RULE_SEND,
	ROVE_RULE_WRITE,
	ROVE_RULE_READ,
	ROVE_RULE_ATOMIC,
	ROVE_RULE_ACK,
	ROVE_RULE_CNP,
	ROVE_RULE_OTHER,
};

/* A verb's bit number is the enum rove_resource that it makes, or this plus a QP's next state. */
#define ROVE_RULE_MODIFY_QP	ROVE_RESOURCES

struct rove_rule {
	u32 action;
	u32 share;		/* of ROVE_ALL_SHARES */
	u32 after;		/* so many matches go by first */
	u32 count;		/* it fires at most so often, unless this is 0 */
	u32 seed;
	u32 lasts_ms;		/* unless this is 0, it matches nothing after that time */
	unsigned long ends;	/* in jiffies */
	struct in6_addr peer;	/* these four select, unless they are 0 */
	u32 qpn;
	u32 pid;
	u32 opcodes;
	u32 value;
	u32 seen;
	u32 fired;
};

/* Changed only through the port's sysfs file, and under RTNL. */
struct rove_rules {
	spinlock_t lock;	/* taken with BHs off, after a QP's; guards all below */
	u32 length;
	bool port_down;
	struct rove_rule all[ROVE_MAX_RULES];
	/* A ring of the latest connection requests that got no answer, by their IDs. */
	__be32 unanswered[32];
	u32 unanswered_count;
};

DECLARE_STATIC_KEY_FALSE(rove_rules_exist);
extern const char *const rove_action_names[ROVE_ACTIONS];

int rove_rules_add(struct rove_rules *rules, const struct rove_rule *rule);
void rove_rules_clear(struct rove_rules *rules);
unsigned long rove_rules_update_port_down(struct rove_rules *rules);
bool rove_rules_fire(const struct rove_owner *owner, enum rove_action action, u32 opcode,
		     u32 *value);
int rove_rules_refuse(struct rove_port *port, u32 qpn, u32 verb);
bool rove_rules_cut_off(struct rove_port *port, const struct in6_addr *peer);
bool rove_rules_admit_mad(struct rove_port *port, const struct in6_addr *peer, void *mad);
enum rove_rule_opcode rove_rule_opcode_of(u32 traits);

static inline bool rove_rules_in_use(const struct rove_rules *rules)
{
	return static_branch_unlikely(&rove_rules_exist) && READ_ONCE(rules->length);
}

/* Return: the error with which the calling process's @verb is to fail, or 0. */
static inline int rove_injects_refusal(struct rove_port *port, u32 qpn, u32 verb)
{
	return static_branch_unlikely(&rove_rules_exist) ? rove_rules_refuse(port, qpn, verb) : 0;
}

/* Return: whether to inject this fault now. */
static inline bool rove_injects(const struct rove_owner *owner, enum rove_action action, u32 traits,
				u32 *value)
{
	return static_branch_unlikely(&rove_rules_exist) &&
	       rove_rules_fire(owner, action, rove_rule_opcode_of(traits), value);
}

#endif /* ROVE_DIAG_RULES_H */
