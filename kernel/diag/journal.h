/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The recent failures on all devices, each with its reason and a sentence, for
 * "rovectl why" to read from /proc/driver/rove. Nothing of it goes to a peer.
 */
#ifndef ROVE_DIAG_JOURNAL_H
#define ROVE_DIAG_JOURNAL_H

#include <linux/in6.h>
#include <linux/pid.h>
#include <linux/uidgid.h>

#include "diag/reason.h"

struct rove_port;

/* Whose failure it is. journal.c says who may read it. */
struct rove_owner {
	struct rove_port *port;
	const struct in6_addr *peer;	/* for "{peer}" in a sentence; or NULL */
	u32 qpn;			/* or 0 */
	struct pid *pid;		/* or NULL, for the kernel and for nobody's packets */
	kuid_t uid;
	bool is_admin;			/* the process has CAP_NET_ADMIN on the host */
};

/* Any context will do but a hard IRQ's. Return: @reason. */
__printf(3, 4) __cold
enum rove_reason rove_why(const struct rove_owner *owner, enum rove_reason reason,
			  const char *format, ...);
void rove_journal_mark_probes(const struct rove_owner *owner, const char *verb, const char *name);
struct rove_owner rove_current_owner(struct rove_port *port, u32 qpn);

int rove_journal_init(void);
void rove_journal_exit(void);

#endif /* ROVE_DIAG_JOURNAL_H */
