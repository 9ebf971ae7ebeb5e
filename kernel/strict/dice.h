/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * This folder is the "strict" setting: a sanitizer for programs that use the verbs. It reports the
 * misuse of memory, and takes the freedoms that the verbs give an adapter.
 *
 *	watch.c		notices that a program has written to the buffer of a pending request
 *	landings.c	remembers rove's own writes, which watch.c must not blame on the program
 *	shadow.c	notices the use of an MR whose pages have left their address
 *	hold.c		decides when each send request leaves its queue
 *	late.c		delays what a responder reads and writes
 *
 * Every choice comes from the dice below. It depends on the seed, on which QP of its process this
 * is, and on how many such choices the QP has made, and never on the time. So a run with the same
 * seed makes the same choices.
 */
#ifndef ROVE_STRICT_DICE_H
#define ROVE_STRICT_DICE_H

#include <linux/jhash.h>

/* Each has its own sequence, so that one kind of request does not change the fate of others. */
enum rove_choice {
	ROVE_CHOICE_HOLD,
	ROVE_CHOICE_LONG_SEND,
	ROVE_CHOICE_LONG_WRITE,
	ROVE_CHOICE_LONG_READ,	/* or an atomic */
	ROVE_CHOICE_RESPONSE,
	ROVE_CHOICES
};

struct rove_dice {
	u32 seed;
	u32 rolls[ROVE_CHOICES];
};

static inline u32 rove_dice_at(const struct rove_dice *dice, enum rove_choice choice, u32 roll)
{
	return jhash_2words(choice, roll, dice->seed);
}

static inline u32 rove_dice_roll(struct rove_dice *dice, enum rove_choice choice)
{
	return rove_dice_at(dice, choice, dice->rolls[choice]++);
}

#endif /* ROVE_STRICT_DICE_H */
