/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The kernel's view of a ring. Documentation/abi.md has the ordering rules.
 *
 * User space can rewrite the control block and the slots at any moment. What
 * is read from them is copied once, and only the copy is checked and used.
 */
#ifndef ROVE_OBJECT_RING_H
#define ROVE_OBJECT_RING_H

#include <linux/atomic.h>
#include <linux/kernel.h>
#include <linux/log2.h>
#include <linux/string.h>
#include <rove/abi.h>

/* Slots begin on a cache line. */
#define ROVE_RING_ALIGN	64

struct rove_ring {
	struct rove_ring_layout layout;
	struct rove_ring_control *control;
	void *slots;
	u32 flags;	/* the true value of control->flags */
};

static inline u32 rove_ring_depth_for(u32 entries)
{
	return roundup_pow_of_two(max(entries, 1U));
}

/* Places a ring at the end of a buffer that has *@size bytes so far. */
static inline void rove_ring_plan(struct rove_ring *ring, size_t *size, u32 entries, u32 stride)
{
	struct rove_ring_layout *layout = &ring->layout;

	layout->control_offset = ALIGN(*size, ROVE_RING_ALIGN);
	layout->slots_offset = layout->control_offset + sizeof(struct rove_ring_control);
	layout->depth = rove_ring_depth_for(entries);
	layout->stride = stride;
	*size = layout->slots_offset + (size_t)layout->depth * stride;
}

static inline void rove_ring_attach(struct rove_ring *ring, void *buf_base)
{
	ring->control = buf_base + ring->layout.control_offset;
	ring->slots = buf_base + ring->layout.slots_offset;
}

static inline void *rove_ring_slot(const struct rove_ring *ring, u32 index)
{
	return ring->slots + (size_t)(index & (ring->layout.depth - 1)) * ring->layout.stride;
}

static inline u32 rove_ring_tail(const struct rove_ring *ring)
{
	/* Pairs with the producer's release: the slots before the tail are whole. */
	return smp_load_acquire(&ring->control->tail);
}

static inline void rove_ring_publish(struct rove_ring *ring, u32 tail)
{
	/* Pairs with the consumer's acquire, here rove_ring_tail(). */
	smp_store_release(&ring->control->tail, tail);
}

static inline u32 rove_ring_head(const struct rove_ring *ring)
{
	/* Pairs with the consumer's release: it has finished with the slots before. */
	return smp_load_acquire(&ring->control->head);
}

static inline void rove_ring_consume(struct rove_ring *ring, u32 head)
{
	/* Pairs with the producer's acquire, here rove_ring_head(). */
	smp_store_release(&ring->control->head, head);
}

static inline void rove_ring_set_flags(struct rove_ring *ring, u32 flags)
{
	if (ring->flags == flags)
		return;
	ring->flags = flags;
	/* Pairs with the provider's acquire: who sees DEAD sees every completion. */
	smp_store_release(&ring->control->flags, flags);
}

/*
 * Tells the producer of a work ring not to ring, as the consumer is going to look at the tail again
 * anyway.
 */
static inline void rove_ring_disable_doorbell(struct rove_ring *ring)
{
	rove_ring_set_flags(ring, 0);
}

/* Asks for the doorbell. Return: false if the tail has moved on from @consumed. */
static inline bool rove_ring_enable_doorbell(struct rove_ring *ring, u32 consumed)
{
	rove_ring_set_flags(ring, ROVE_RING_DOORBELL);
	/* Pairs with the producer's fence: it sees the flag, or we see its tail. */
	smp_mb();
	return rove_ring_tail(ring) == consumed;
}

/* For the producer of a work ring, after rove_ring_publish(). */
static inline bool rove_ring_wants_doorbell(const struct rove_ring *ring)
{
	/* Pairs with rove_ring_enable_doorbell(). */
	smp_mb();
	return READ_ONCE(ring->control->flags) & ROVE_RING_DOORBELL;
}

static inline void rove_ring_kill(struct rove_ring *ring)
{
	rove_ring_set_flags(ring, ring->flags | ROVE_RING_DEAD);
}

/* Copies the entries from @head to @tail into a new ring, of the same stride, that has room. */
static inline void rove_ring_move(struct rove_ring *to, const struct rove_ring *from, u32 head,
				  u32 tail)
{
	u32 index;

	for (index = head; index != tail; index++)
		memcpy(rove_ring_slot(to, index), rove_ring_slot(from, index), to->layout.stride);
	rove_ring_consume(to, head);
	rove_ring_publish(to, tail);
}

#endif /* ROVE_OBJECT_RING_H */
