// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The access check says only roughly why it has refused. This looks again, for the journal. */
#include "mem/access.h"

static const char *explain_subject(u32 access)
{
	switch (access) {
	case IB_ACCESS_REMOTE_WRITE:
		return "a WRITE from {peer}";
	case IB_ACCESS_REMOTE_READ:
		return "a READ from {peer}";
	case IB_ACCESS_REMOTE_ATOMIC:
		return "an atomic from {peer}";
	case ROVE_ACCESS_FLUSH:
		return "a FLUSH from {peer}";
	case IB_ACCESS_LOCAL_WRITE:
		return "a buffer to be filled";
	default:
		return "a buffer to be sent";
	}
}

static const char *explain_right(u32 access)
{
	switch (access) {
	case IB_ACCESS_REMOTE_WRITE:
		return "IBV_ACCESS_REMOTE_WRITE";
	case IB_ACCESS_REMOTE_READ:
		return "IBV_ACCESS_REMOTE_READ";
	case IB_ACCESS_REMOTE_ATOMIC:
		return "IBV_ACCESS_REMOTE_ATOMIC";
	case ROVE_ACCESS_FLUSH:
		return "IBV_ACCESS_FLUSH_GLOBAL";
	case IB_ACCESS_LOCAL_WRITE:
		return "IBV_ACCESS_LOCAL_WRITE";
	default:
		return "local access, as every memory window does";
	}
}

static enum rove_reason explain_missing(const struct rove_fault *fault, u32 value, u32 access)
{
	const struct rove_owner *owner = fault->owner;
	const char *subject = explain_subject(access);
	size_t i;

	for (i = 0; i < ARRAY_SIZE(fault->user->gone_keys); i++)
		if (value && READ_ONCE(fault->user->gone_keys[i]) == value)
			return rove_why(owner, ROVE_ERR_KEY_GONE,
					"%s has key %#x, whose MR has been deregistered", subject,
					value);
	if (access & (IB_ACCESS_LOCAL_WRITE | ROVE_ACCESS_LOCAL_READ))
		return rove_why(owner, ROVE_ERR_NO_LKEY, "%s has lkey %#x, which no MR has",
				subject, value);
	return rove_why(owner, ROVE_ERR_NO_KEY, "%s has rkey %#x, which no MR has", subject, value);
}

static enum rove_reason explain_range(const struct rove_owner *owner, const struct rove_key *key,
				      const struct rove_sge *range, const char *subject)
{
	u64 start = READ_ONCE(key->iova), length = READ_ONCE(key->length);
	bool is_before = range->addr < start;
	u64 by = is_before ? start - range->addr : range->addr - start + range->length - length;

	/* A kernel client's addresses are the kernel's own. */
	if (!owner->pid)
		return rove_why(owner, ROVE_ERR_KEY_RANGE, "%s of %u bytes is not within its MR",
				subject, range->length);
	return rove_why(owner, ROVE_ERR_KEY_RANGE,
			"%s %s %llu byte%s %s its MR, %#llx + %llu; it is %#llx + %u", subject,
			is_before ? "starts" : "ends", by, by == 1 ? "" : "s",
			is_before ? "before" : "past", start, length, range->addr, range->length);
}

/* Call under RCU, once @access to @range has failed for @reason. Return: a more precise one. */
enum rove_reason rove_mem_explain(const struct rove_mem *mem, const struct rove_sge *range,
				  u32 access, enum rove_reason reason)
{
	const struct rove_owner *owner = mem->fault->owner;
	const char *subject = explain_subject(access);
	u32 value = range->key;
	const struct rove_key *key =
		rove_table_find(&owner->port->keys, value >> ROVE_KEY_TAG_BITS);

	if (reason == ROVE_ERR_PAGE_FAULT || mem->is_repeat)
		return reason;
	if (reason == ROVE_ERR_NO_PAGE)
		return rove_why(owner, reason, "%s needs %#llx, which is unmapped or protected",
				subject, range->addr);
	if (reason == ROVE_ERR_KEY_MISALIGNED)
		return rove_why(owner, reason, "%s is for a word that is not aligned in memory",
				subject);

	/* Nothing may show whether another user has this key. */
	if (!key || key->user != mem->fault->user ||
	    (READ_ONCE(key->value) != value && key->immutable))
		return explain_missing(mem->fault, value, access);
	if (key->pd != mem->pd)
		return rove_why(owner, ROVE_ERR_KEY_PD, "%s has key %#x, which is of another PD",
				subject, value);
	if (READ_ONCE(key->value) != value || !READ_ONCE(key->access))
		return rove_why(owner, ROVE_ERR_KEY_STALE,
				"%s has key %#x, which is not bound, or has been bound again",
				subject, value);
	if (reason == ROVE_ERR_KEY_RANGE)
		return explain_range(owner, key, range, subject);
	if ((READ_ONCE(key->access) & access) == access)
		return rove_why(owner, ROVE_ERR_KEY_QP, "%s has key %#x, which is bound to QP %u",
				subject, value, READ_ONCE(key->qpn));
	return rove_why(owner, ROVE_ERR_KEY_ACCESS, "%s has key %#x, whose MR lacks %s", subject,
			value, explain_right(access));
}
