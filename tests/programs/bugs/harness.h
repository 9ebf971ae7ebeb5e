/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * rove-bugs is a corpus of small programs for the "strict" setting to judge. Each is a client and a
 * server, in two processes, and has one bug unless `mended` is set. The harness connects the two,
 * and runs both for ROUNDS rounds. They wait for each other after every round.
 *
 *	buffers.c	a buffer is touched while its request is pending
 *	abandoned.c	a program gives up on a request
 *	stale.c		an MR outlives its pages
 *	orders.c	a program relies on an order that the verbs do not promise
 *	hangs.c		a program waits for what will never come
 *	lawful.c	programs that have no bug, though they may seem to
 *	litmus.c	programs that print which order they have seen
 *
 * Any function here ends the process if it fails.
 */
#ifndef ROVE_BUGS_HARNESS_H
#define ROVE_BUGS_HARNESS_H

#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define ROUNDS 60
#define PAGE 4096
#define QUEUE_DEPTH 32

struct program {
	const char *name;
	const char *reason;   /* that "rovectl why" should then have, or "-" */
	void (*client)(void); /* one round; either may be NULL */
	void (*server)(void);
};

#define NAME_OF(function) #function
#define PROGRAM(name, reason, server)                                                              \
	{                                                                                          \
		NAME_OF(name), reason, name, server                                                \
	}

/* Each list ends with an empty entry. */
extern const struct program buffer_bugs[], abandonment_bugs[], stale_mr_bugs[], order_bugs[],
	hang_bugs[], lawful_programs[], litmus_tests[];

extern bool mended;
/* It counts from 1, and is also what the round's data consists of. */
extern int this_round;

/* Each end has these QPs, with one CQ. The first three are RC, and the third has an SRQ. */
enum queue { FIRST, SECOND, SHARED, DATAGRAMS, QUEUES };

extern struct ibv_pd *pd;
extern struct ibv_cq *cq;
extern struct ibv_qp *qps[QUEUES];

struct buffer {
	char *bytes;
	uint32_t length;
	uint32_t key;
	struct ibv_mr *mr; /* if enrol() has made it */
};

/* Each end has 16 slots of 16 KiB. The MR of those from RELAXED on has relaxed ordering. */
#define SLOT 16384
#define RELAXED 12

struct buffer mine(int slot, uint32_t length);
struct buffer theirs(int slot, uint32_t length);
struct buffer part(struct buffer buffer, uint32_t offset, uint32_t length);
struct buffer last_word(struct buffer buffer);
struct buffer enrol(void *bytes, uint32_t length);
void withdraw(struct buffer buffer);

/* A request is signalled unless it has this flag. Atomics add 1. */
#define UNSIGNALLED (1 << 30)

void post(enum queue queue, enum ibv_wr_opcode opcode, struct buffer local, struct buffer remote,
	  unsigned int flags);
void post_send(enum queue queue, struct buffer data, unsigned int flags);
void post_write(enum queue queue, struct buffer from, struct buffer to, unsigned int flags);
void post_read(enum queue queue, struct buffer to, struct buffer from, unsigned int flags);
void post_add(enum queue queue, struct buffer result, struct buffer word, unsigned int flags);
void post_receive(enum queue queue, struct buffer buffer);

/* A loop that waits calls this, which costs far less than spinning in virtual time. */
void nap(void);

/* These poll for completions, which must be successes. */
bool has_completed(void);
bool completes_within(int ms);
void complete(int count);

/* These make a buffer hold a byte throughout, and see whether it does. */
struct buffer fill(struct buffer buffer, int value);
bool holds(struct buffer buffer, int value);
void expect(struct buffer buffer, int value);
/* Spins on memory, with no system call, until the buffer's last byte has this value. */
void spin_until(struct buffer buffer, int value);
/* Waits for the same, with naps. */
bool arrives_within(struct buffer buffer, int value, int ms);

/* These go through a socket. */
void meet(void);
void tell(struct buffer buffer);
struct buffer hear(void);
bool has_news(void);

_Noreturn void fail(const char *what);

#endif /* ROVE_BUGS_HARNESS_H */
