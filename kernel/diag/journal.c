// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Each reason has a page of records to itself, so a flood of one pushes out no other.
 * Within it, the user who has the most records loses the oldest of them.
 *
 * Records have addresses, keys and PSNs, so a reader is shown only these:
 *
 *  - those of a process in the reader's PID namespace, if the reader is that namespace's
 *    administrator, or is the same user and has no less privilege;
 *  - those of kernel clients and of stray packets, if the reader is the administrator of the
 *    host, or of the device's network namespace while being in it.
 *
 * An administrator is one who has CAP_NET_ADMIN.
 */
#include <linux/cred.h>
#include <linux/ctype.h>
#include <linux/pid_namespace.h>
#include <linux/proc_fs.h>
#include <linux/seq_file.h>
#include <linux/slab.h>

#include "diag/journal.h"
#include "object/port.h"

#define CREATE_TRACE_POINTS
#include "diag/trace.h"

#define PROC_FILE	"driver/rove"
#define RECORDS		16
/* The same sentence about the same QP, with whatever numbers, is only counted for this long. */
#define REPEAT_TIME	(2 * HZ)

struct record {
	u64 number;		/* rises with each new record; 0 in a free one */
	u64 time_ns;
	unsigned long jiffy;	/* when it was last counted */
	const char *format;
	struct in6_addr peer;
	u32 device;
	u32 qpn;
	u32 count;
	kuid_t uid;
	struct pid *pid;	/* a reference, or NULL */
	u64 net_cookie;		/* of the device */
	bool is_admin;
	char text[188];
};

struct page_of_records {
	spinlock_t lock;	/* taken with BHs off, under any other; guards the records */
	struct record *records;	/* allocated for the first */
};

static struct page_of_records journal[ROVE_REASONS];
static atomic64_t last_number;

static struct record *journal_find_repeat(struct record *records, const struct rove_owner *owner,
					  const char *format)
{
	struct record *record;

	for (record = records; record < records + RECORDS; record++)
		if (record->format == format && record->qpn == owner->qpn &&
		    record->pid == owner->pid && record->device == owner->port->ibdev->index &&
		    time_before(jiffies, record->jiffy + REPEAT_TIME))
			return record;
	return NULL;
}

static struct record *journal_find_room(struct record *records)
{
	struct record *record, *other, *victim = records;
	u32 most = 0, held = 0;

	for (record = records; record < records + RECORDS; record++) {
		if (!record->number)
			return record;
		/* In a flood all the records are one user's, who then needs counting only once. */
		if (held != RECORDS)
			for (held = 0, other = records; other < records + RECORDS; other++)
				held += uid_eq(other->uid, record->uid) &&
					ns_of_pid(other->pid) == ns_of_pid(record->pid);
		if (held > most || (held == most && record->number < victim->number)) {
			victim = record;
			most = held;
		}
	}
	return victim;
}

static __printf(3, 0) void journal_fill(struct record *record, const struct rove_owner *owner,
					const char *format, va_list numbers)
{
	char *letter;

	put_pid(record->pid);
	*record = (struct record){
		.number = atomic64_inc_return(&last_number),
		.time_ns = ktime_get_real_ns(),
		.format = format,
		.device = owner->port->ibdev->index,
		.qpn = owner->qpn,
		.uid = owner->uid,
		.pid = get_pid(owner->pid),
		.net_cookie = owner->port->net_cookie,
		.is_admin = owner->is_admin,
	};
	if (owner->peer)
		record->peer = *owner->peer;
	vsnprintf(record->text, sizeof(record->text), format, numbers);
	/* Some of it may come from a program, and root is going to read it on a terminal. */
	for (letter = record->text; *letter; letter++)
		if (!isascii(*letter) || !isprint(*letter))
			*letter = '?';
}

enum rove_reason rove_why(const struct rove_owner *owner, enum rove_reason reason,
			  const char *format, ...)
{
	struct page_of_records *page = &journal[reason];
	struct record *record = NULL;
	va_list numbers;

	spin_lock_bh(&page->lock);
	if (!page->records)
		page->records = kcalloc(RECORDS, sizeof(*record), GFP_NOWAIT | __GFP_NOWARN);
	if (!page->records)
		goto unlock;

	/* A program's next mistake in a verb is likely to be another one. */
	if (reason < ROVE_ERR_TRANSITION || reason >= ROVE_ERR_INJECTED)
		record = journal_find_repeat(page->records, owner, format);
	if (!record) {
		record = journal_find_room(page->records);
		va_start(numbers, format);
		journal_fill(record, owner, format, numbers);
		va_end(numbers);
	}
	record->count += record->count != U32_MAX;
	record->jiffy = jiffies;
	trace_rove_why(owner->qpn, rove_reasons[reason].name, record->text);
unlock:
	spin_unlock_bh(&page->lock);
	return reason;
}

/* To keep it beyond this system call, take a reference to its pid. */
struct rove_owner rove_current_owner(struct rove_port *port, u32 qpn)
{
	return (struct rove_owner){
		.port = port,
		.qpn = qpn,
		.pid = task_tgid(current),
		.uid = current_euid(),
		.is_admin = ns_capable_noaudit(&init_user_ns, CAP_NET_ADMIN),
	};
}

struct reader {
	kuid_t uid;
	u64 net_cookie;
	bool administers_host;
	bool administers_pids;
	bool administers_net;
};

/* *@pid gets the record's process as the reader knows it, or 0. */
static bool journal_may_read(const struct reader *reader, const struct record *record, pid_t *pid)
{
	*pid = pid_vnr(record->pid);
	if (!record->pid)
		return reader->administers_host ||
		       (reader->administers_net && reader->net_cookie == record->net_cookie);
	return *pid && (reader->administers_pids ||
			(uid_eq(record->uid, reader->uid) && !record->is_admin));
}

/* Fields may be added only before the last, the sentence, and each has its name. */
static int journal_show(struct seq_file *seq, void *unused)
{
	const struct pid_namespace *pids = task_active_pid_ns(current);
	const struct net *net = current->nsproxy->net_ns;
	bool administers_pids = file_ns_capable(seq->file, pids->user_ns, CAP_NET_ADMIN);
	const struct reader reader = {
		.uid = seq->file->f_cred->euid,
		.net_cookie = net->net_cookie,
		.administers_host = administers_pids && pids == &init_pid_ns,
		.administers_pids = administers_pids,
		.administers_net = file_ns_capable(seq->file, net->user_ns, CAP_NET_ADMIN),
	};
	struct record record;
	u32 reason, i;
	pid_t pid;

	for (reason = 0; reason < ROVE_REASONS; reason++) {
		struct page_of_records *page = &journal[reason];

		for (i = 0; i < RECORDS; i++) {
			record.number = 0;
			spin_lock_bh(&page->lock);
			if (page->records && journal_may_read(&reader, &page->records[i], &pid))
				record = page->records[i];
			spin_unlock_bh(&page->lock);
			if (!record.number)
				continue;
			seq_printf(seq, "number=%llu time_ns=%llu device=%u qpn=%u pid=%d peer=%pI6c ",
				   record.number, record.time_ns, record.device, record.qpn, pid,
				   &record.peer);
			seq_printf(seq, "count=%u code=%u reason=%s: %s\n", record.count, reason,
				   rove_reasons[reason].name, record.text);
		}
	}
	return 0;
}

int rove_journal_init(void)
{
	u32 reason;

	for (reason = 0; reason < ROVE_REASONS; reason++)
		spin_lock_init(&journal[reason].lock);
	return proc_create_single(PROC_FILE, 0444, NULL, journal_show) ? 0 : -ENOMEM;
}

void rove_journal_exit(void)
{
	u32 reason, i;

	remove_proc_entry(PROC_FILE, NULL);
	for (reason = 0; reason < ROVE_REASONS; reason++) {
		for (i = 0; journal[reason].records && i < RECORDS; i++)
			put_pid(journal[reason].records[i].pid);
		kfree(journal[reason].records);
	}
}
