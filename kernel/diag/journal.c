// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Each reason has a page of records to itself, so a flood of one pushes out no other.
 * Within it, the user who has the most records loses the oldest of them.
 *
 * A test's verdict depends on whether "strict" has a finding, so findings must outlast any
 * flood. The first of each process on each device goes to a further page, first_findings. When
 * that page is full too, another record of the same user stands for the one that is lost.
 *
 * Records have addresses, keys and PSNs, so a reader is shown, and may clear, only these:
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
#include <linux/string_helpers.h>

#include "diag/journal.h"
#include "object/port.h"

#define CREATE_TRACE_POINTS
#include "diag/trace.h"

#define PROC_FILE	"driver/rove"
/* Every user may clear records, as each write is checked against the rules above. */
#define PROC_MODE	0666
#define REASON_RECORDS	16
#define FINDING_RECORDS	128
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
	enum rove_reason reason;
	bool is_admin;
	bool is_finding;
	bool is_probe;		/* the process went on to ask for less, and got it */
	bool stands_for_lost;	/* findings of this user's other processes have been pushed out */
	char program[TASK_COMM_LEN];
	char text[188];
};

struct page_of_records {
	spinlock_t lock;	/* taken with BHs off, under any other; guards all below */
	struct record *records;	/* a reason's are allocated for the first */
	struct record *end;
};

/* Static, so that no finding is lost for want of memory. */
static struct record finding_records[FINDING_RECORDS];
static struct page_of_records journal[ROVE_REASONS + 1];
static struct page_of_records *const first_findings = &journal[ROVE_REASONS];
static atomic64_t last_number;

/* Whether this is a bug that "strict" has exposed, and not a fault that a rule has injected. */
static bool journal_is_finding(const struct rove_owner *owner, enum rove_reason reason)
{
	if (reason == ROVE_ERR_CQ_OVERRUN || reason == ROVE_ERR_POST)
		return owner->pid && READ_ONCE(owner->port->settings.strict) &&
		       !READ_ONCE(owner->port->rules.length);
	return reason >= ROVE_ERR_BUFFER_CHANGED && reason < ROVE_FREE_LONG_HOLD;
}

static bool record_is_of(const struct record *record, const struct rove_owner *owner)
{
	return record->number && record->pid == owner->pid && uid_eq(record->uid, owner->uid) &&
	       record->device == owner->port->ibdev->index;
}

static bool record_is_recent(const struct record *record)
{
	return time_before(jiffies, record->jiffy + REPEAT_TIME);
}

static bool record_is_repeated(const struct record *record, const struct rove_owner *owner,
			       enum rove_reason reason, const char *format)
{
	/* A program's next mistake in a verb is likely to be another one. */
	if (reason >= ROVE_ERR_TRANSITION && reason < ROVE_ERR_INJECTED)
		return false;
	return record_is_of(record, owner) && record->format == format &&
	       record->qpn == owner->qpn && record_is_recent(record);
}

/* If so, whoever may read the one may read the other. */
static bool records_have_one_user(const struct record *a, const struct record *b)
{
	return uid_eq(a->uid, b->uid) && ns_of_pid(a->pid) == ns_of_pid(b->pid) &&
	       a->is_admin == b->is_admin;
}

static void record_clear(struct record *record)
{
	put_pid(record->pid);
	memset(record, 0, sizeof(*record));
}

/* Return: a free record, or the one that is to be pushed out. */
static struct record *journal_find_room(struct page_of_records *page)
{
	struct record *record, *other, *victim = NULL;
	u32 most = 0, held = 0;

	for (record = page->records; record < page->end; record++)
		if (!record->number)
			return record;
	for (record = page->records; record < page->end; record++) {
		if (record->is_probe)
			return record;
		/* In a flood all the records are one user's, who then needs counting only once. */
		if (held != page->end - page->records) {
			held = 0;
			for (other = page->records; other < page->end; other++)
				held += records_have_one_user(other, record);
		}
		if (held > most || (held == most && record->number < victim->number)) {
			victim = record;
			most = held;
		}
	}
	return victim;
}

static struct record *journal_find_in_reasons_page(const struct rove_owner *owner,
						   enum rove_reason reason, const char *format)
{
	struct page_of_records *page = &journal[reason];
	struct record *record, *room;

	if (!page->records)
		page->records = kcalloc(REASON_RECORDS, sizeof(*room), GFP_NOWAIT | __GFP_NOWARN);
	if (!page->records)
		return NULL;
	page->end = page->records + REASON_RECORDS;

	for (record = page->records; record < page->end; record++)
		if (record_is_repeated(record, owner, reason, format))
			return record;
	room = journal_find_room(page);
	record_clear(room);
	return room;
}

/* Return: NULL if the process has another finding there already. */
static struct record *journal_find_in_first_findings(const struct rove_owner *owner,
						     enum rove_reason reason, const char *format)
{
	struct record *record, *heir, *room;

	for (record = first_findings->records; record < first_findings->end; record++)
		if (record_is_of(record, owner))
			return record_is_repeated(record, owner, reason, format) ? record : NULL;

	room = journal_find_room(first_findings);
	for (heir = first_findings->records; heir < first_findings->end; heir++) {
		if (room->number && heir != room && records_have_one_user(heir, room)) {
			heir->stands_for_lost = true;
			break;
		}
	}
	record_clear(room);
	return room;
}

static __printf(4, 0) void record_fill(struct record *record, const struct rove_owner *owner,
				       enum rove_reason reason, const char *format, va_list numbers)
{
	const struct task_struct *task;
	char *letter;

	*record = (struct record){
		.number = atomic64_inc_return(&last_number),
		.time_ns = ktime_get_real_ns(),
		.format = format,
		.device = owner->port->ibdev->index,
		.qpn = owner->qpn,
		.uid = owner->uid,
		.pid = get_pid(owner->pid),
		.net_cookie = owner->port->net_cookie,
		.reason = reason,
		.is_admin = owner->is_admin,
		.is_finding = journal_is_finding(owner, reason),
	};
	/* task_lock() may not be taken in a softirq. A name that is being changed may be torn. */
	rcu_read_lock();
	task = pid_task(owner->pid, PIDTYPE_TGID);
	if (task)
		strscpy(record->program, task->comm, sizeof(record->program));
	rcu_read_unlock();
	if (owner->peer)
		record->peer = *owner->peer;
	vsnprintf(record->text, sizeof(record->text), format, numbers);
	/* Some of it may come from a program, and root is going to read it on a terminal. */
	for (letter = record->text; *letter; letter++)
		if (!isascii(*letter) || !isprint(*letter))
			*letter = '?';
}

/* Return: whether @page has taken it. */
static __printf(4, 0) bool journal_add(struct page_of_records *page, const struct rove_owner *owner,
				       enum rove_reason reason, const char *format, va_list numbers)
{
	struct record *record;

	spin_lock_bh(&page->lock);
	record = page == first_findings ? journal_find_in_first_findings(owner, reason, format) :
					  journal_find_in_reasons_page(owner, reason, format);
	if (record) {
		if (!record->number)
			record_fill(record, owner, reason, format, numbers);
		record->count += record->count != U32_MAX;
		record->jiffy = jiffies;
		trace_rove_why(owner->qpn, rove_reasons[reason].name, record->text);
	}
	spin_unlock_bh(&page->lock);
	return record;
}

enum rove_reason rove_why(const struct rove_owner *owner, enum rove_reason reason,
			  const char *format, ...)
{
	va_list numbers;

	/* journal_add() uses up the arguments only if it returns true. */
	va_start(numbers, format);
	if (!journal_is_finding(owner, reason) ||
	    !journal_add(first_findings, owner, reason, format, numbers))
		journal_add(&journal[reason], owner, reason, format, numbers);
	va_end(numbers);
	return reason;
}

/*
 * The argument @name of @verb is within the device's limit. Libraries find a limit by asking for
 * too much and then for less, so this process's recent refusals of that argument were probes.
 */
void rove_journal_mark_probes(const struct rove_owner *owner, const char *verb, const char *name)
{
	struct page_of_records *page = &journal[ROVE_ERR_ATTR_RANGE];
	struct record *record;

	spin_lock_bh(&page->lock);
	for (record = page->records; record < page->end; record++)
		if (record_is_of(record, owner) && record_is_recent(record) &&
		    strstarts(record->text, verb) && strstr(record->text, name))
			record->is_probe = true;
	spin_unlock_bh(&page->lock);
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

static bool journal_may_read(const struct reader *reader, const struct record *record)
{
	if (!record->number)
		return false;
	if (!record->pid)
		return reader->administers_host ||
		       (reader->administers_net && reader->net_cookie == record->net_cookie);
	return pid_vnr(record->pid) && (reader->administers_pids ||
					(uid_eq(record->uid, reader->uid) && !record->is_admin));
}

static struct reader journal_reader(const struct file *file)
{
	const struct pid_namespace *pids = task_active_pid_ns(current);
	const struct net *net = current->nsproxy->net_ns;
	bool administers_pids = file_ns_capable(file, pids->user_ns, CAP_NET_ADMIN);

	return (struct reader){
		.uid = file->f_cred->euid,
		.net_cookie = net->net_cookie,
		.administers_host = administers_pids && pids == &init_pid_ns,
		.administers_pids = administers_pids,
		.administers_net = file_ns_capable(file, net->user_ns, CAP_NET_ADMIN),
	};
}

/* Fields may be added only before the last, the sentence, and each has its name. */
static void record_show(struct seq_file *seq, const struct record *record)
{
	seq_printf(seq, "number=%llu time_ns=%llu device=%u qpn=%u pid=%d program=",
		   record->number, record->time_ns, record->device, record->qpn,
		   pid_vnr(record->pid));
	seq_escape_str(seq, record->program, ESCAPE_OCTAL | ESCAPE_NAP | ESCAPE_APPEND, " \\");
	seq_printf(seq, " peer=%pI6c finding=%d probe=%d stands_for_lost=%d ", &record->peer,
		   record->is_finding, record->is_probe, record->stands_for_lost);
	seq_printf(seq, "count=%u code=%u reason=%s: %s\n", record->count, record->reason,
		   rove_reasons[record->reason].name, record->text);
}

static int journal_show(struct seq_file *seq, void *unused)
{
	const struct reader reader = journal_reader(seq->file);
	struct page_of_records *page;
	struct record *record;

	for (page = journal; page < journal + ARRAY_SIZE(journal); page++) {
		spin_lock_bh(&page->lock);
		for (record = page->records; record < page->end; record++)
			if (journal_may_read(&reader, record))
				record_show(seq, record);
		spin_unlock_bh(&page->lock);
	}
	return 0;
}

static int journal_open(struct inode *inode, struct file *file)
{
	return single_open(file, journal_show, NULL);
}

/*
 * Writing a record's number clears it. So a reader clears just what it has seen, and no finding
 * that has come since. A record that it may not read is treated as one that does not exist.
 */
static ssize_t journal_write(struct file *file, const char __user *text, size_t size, loff_t *pos)
{
	const struct reader reader = journal_reader(file);
	struct page_of_records *page;
	struct record *record;
	u64 number;
	int err;

	err = kstrtou64_from_user(text, size, 10, &number);
	if (err)
		return err;
	for (page = journal; page < journal + ARRAY_SIZE(journal); page++) {
		spin_lock_bh(&page->lock);
		for (record = page->records; record < page->end; record++)
			if (record->number == number && journal_may_read(&reader, record))
				record_clear(record);
		spin_unlock_bh(&page->lock);
	}
	return size;
}

static const struct proc_ops journal_ops = {
	.proc_open = journal_open,
	.proc_read = seq_read,
	.proc_write = journal_write,
	.proc_lseek = seq_lseek,
	.proc_release = single_release,
};

int rove_journal_init(void)
{
	struct page_of_records *page;

	for (page = journal; page < journal + ARRAY_SIZE(journal); page++)
		spin_lock_init(&page->lock);
	first_findings->records = finding_records;
	first_findings->end = finding_records + FINDING_RECORDS;
	return proc_create(PROC_FILE, PROC_MODE, NULL, &journal_ops) ? 0 : -ENOMEM;
}

void rove_journal_exit(void)
{
	struct page_of_records *page;
	struct record *record;

	remove_proc_entry(PROC_FILE, NULL);
	for (page = journal; page < journal + ARRAY_SIZE(journal); page++) {
		for (record = page->records; record < page->end; record++)
			record_clear(record);
		if (page != first_findings)
			kfree(page->records);
	}
}
