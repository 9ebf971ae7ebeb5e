/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What an operator can set on a port, and how a packet's class follows from it. */
#ifndef ROVE_OBJECT_SETTINGS_H
#define ROVE_OBJECT_SETTINGS_H

#include <net/inet_ecn.h>

#include "cc/algorithms.h"
#include "object/path.h"

#define ROVE_DSCPS	64
#define ROVE_PRIORITIES	8

enum rove_segmentation {
	ROVE_SEGMENTATION_AUTO,
	ROVE_SEGMENTATION_ON,
	ROVE_SEGMENTATION_OFF,
};

enum rove_trust {
	ROVE_TRUST_DSCP,
	ROVE_TRUST_PCP,
};

/* Written by sysfs, read with READ_ONCE(). Each field is valid by itself. */
struct rove_settings {
	u32 segmentation;	/* enum rove_segmentation */
	u32 repath;		/* a QP that hears nothing tries another UDP port */
	u32 busy_poll;		/* a program that spins on a CQ does the work that it waits for */
	u32 nak_whole_messages;	/* a NAK asks for a message from its first packet on */
	u32 strict;		/* new queues allow only what the verbs promise */
	u32 strict_seed;
	u32 trust;		/* enum rove_trust */
	u32 traffic_class;	/* for paths that have no DSCP of their own */
	u32 rp_priorities;	/* a mask of the priorities that obey CNPs */
	u32 np_priorities;	/* a mask of the priorities that send CNPs */
	u8 priority_of_dscp[ROVE_DSCPS];

	u32 cnp_dscp;
	u32 cnp_priority;
	u32 cnp_takes_flows_priority;
	u32 cnp_interval_us;
	struct rove_cc_settings cc;
};

/* How a packet is marked on the wire, and which of the host's queues it takes. */
struct rove_class {
	u8 traffic_class;	/* DSCP and ECN */
	u8 priority;
	bool priority_is_pcp;	/* rather than an skb priority, which a VLAN maps to one */
};

void rove_settings_init(struct rove_settings *settings);
struct rove_class rove_class_of_cnp(const struct rove_settings *settings, struct rove_class marked);

static inline struct rove_class rove_classify(const struct rove_settings *settings, u8 class,
					      const struct rove_path *path)
{
	if (READ_ONCE(settings->trust) == ROVE_TRUST_PCP)
		return (struct rove_class){ class, path->service_level % ROVE_PRIORITIES, true };
	return (struct rove_class){ class, READ_ONCE(settings->priority_of_dscp[class >> 2]) };
}

static inline struct rove_class rove_class_of(const struct rove_settings *settings,
					      const struct rove_path *path)
{
	u8 class = path->traffic_class;

	if (!(class & ~INET_ECN_MASK))
		class = READ_ONCE(settings->traffic_class) ?: class;
	return rove_classify(settings, class, path);
}

static inline bool rove_class_obeys_cnps(const struct rove_settings *settings,
					 struct rove_class class)
{
	return (READ_ONCE(settings->rp_priorities) & BIT(class.priority)) &&
	       READ_ONCE(settings->cc.choice) != ROVE_CC_DELAY;
}

/* A connected QP's packets are ECN-capable only if it is going to obey CNPs. */
static inline struct rove_class rove_class_of_connection(const struct rove_settings *settings,
							 const struct rove_path *path)
{
	struct rove_class class = rove_class_of(settings, path);

	if (rove_class_obeys_cnps(settings, class))
		class.traffic_class = (class.traffic_class & ~INET_ECN_MASK) | INET_ECN_ECT_0;
	return class;
}

#endif /* ROVE_OBJECT_SETTINGS_H */
