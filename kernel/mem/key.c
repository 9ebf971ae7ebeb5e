// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* A key's lifetime, and how it is found by its value. */
#include <linux/delay.h>
#include <linux/random.h>
#include <linux/slab.h>

#include "mem/key.h"

#ifndef CONFIG_INFINIBAND_VIRT_DMA
#error "rove needs every page to have a kernel address (CONFIG_INFINIBAND_VIRT_DMA)"
#endif

/*
 * Random numbers make the port's xarray four levels deep. This direct-mapped
 * cache, shared by all devices and read under RCU, has the newest key for each
 * value of the low bits.
 */
static struct rove_key __rcu *key_cache[1024];

DEFINE_PER_CPU_ALIGNED(atomic_t, rove_key_sections);

static bool keys_section_goes_on(atomic_t *sections, int before)
{
	int now = atomic_read_acquire(sections);

	return (now & ROVE_SECTION_DEPTH) && !((now ^ before) & ~ROVE_SECTION_DEPTH);
}

/* Waits for the sections that are open now. Only on PREEMPT_RT may it sleep. */
void rove_keys_wait(void)
{
	int cpu;

	smp_mb();	/* pairs with rove_keys_enter() */
	for_each_possible_cpu(cpu) {
		atomic_t *sections = per_cpu_ptr(&rove_key_sections, cpu);
		int before = atomic_read(sections);

		while (keys_section_goes_on(sections, before))
			if (IS_ENABLED(CONFIG_PREEMPT_RT))
				usleep_range(10, 50);
			else
				cpu_relax();
	}
}

static struct rove_key __rcu **key_cache_slot(u32 value)
{
	return &key_cache[(value >> ROVE_KEY_TAG_BITS) % ARRAY_SIZE(key_cache)];
}

/* Return: @size zeroed bytes that begin with a key which grants nothing yet; or NULL. */
void *rove_key_alloc(size_t size, const struct rove_key_ops *ops, const struct ib_pd *pd)
{
	struct rove_key *key = kzalloc(size, GFP_KERNEL_ACCOUNT);

	if (!key)
		return NULL;
	rove_usecnt_init(&key->users);
	rwlock_init(&key->lock);
	key->ops = ops;
	key->pd = pd;
	key->user = to_rove_pd(pd)->user;
	return key;
}

/* Frees @key, which must not be published. */
void rove_key_free(struct rove_key *key)
{
	if (key->ops->release)
		key->ops->release(key);
	kfree_rcu(key, rcu);
}

/* Makes @key an immutable one for the contiguous @bytes. Its release() frees the list. */
int rove_key_list_pages(struct rove_key *key, void *bytes)
{
	size_t i, count = DIV_ROUND_UP(offset_in_page(bytes) + key->length, PAGE_SIZE);

	key->immutable = true;
	key->first_page_offset = offset_in_page(bytes);
	key->pages = kvmalloc_array(count, sizeof(*key->pages), GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	for (i = 0; key->pages && i < count; i++)
		key->pages[i] = bytes - key->first_page_offset + i * PAGE_SIZE;
	return key->pages ? 0 : -ENOMEM;
}

static void key_install(struct rove_port *port, struct rove_key *key, u32 value)
{
	key->value = value;
	rove_table_publish(&port->keys, value >> ROVE_KEY_TAG_BITS, key);
	rcu_assign_pointer(*key_cache_slot(value), key);
}

/* Gives @key a value, by which packets and work requests can find it from now on. */
int rove_key_publish(struct rove_port *port, struct rove_key *key)
{
	u32 id;
	int err = rove_table_reserve(&port->keys, &id, GFP_KERNEL);

	if (!err)
		key_install(port, key, id << ROVE_KEY_TAG_BITS | get_random_u8());
	return err;
}

/* Publishes @key under the value of @old, which must still be unpublished afterwards. */
void rove_key_replace(struct rove_port *port, struct rove_key *key, const struct rove_key *old)
{
	key_install(port, key, old->value);
}

/*
 * Waits for the key's users. No skb refers to registered memory, so that never waits for the
 * network.
 */
void rove_key_unpublish(struct rove_port *port, struct rove_key *key)
{
	struct rove_user *user = key->user;
	u32 value = READ_ONCE(key->value);
	u32 id = value >> ROVE_KEY_TAG_BITS;

	cmpxchg((struct rove_key __force **)key_cache_slot(value), key, NULL);
	WRITE_ONCE(user->gone_keys[(u32)atomic_inc_return(&user->keys_gone) %
				   ARRAY_SIZE(user->gone_keys)], value);
	if (rove_table_find(&port->keys, id) == key)
		rove_table_remove(&port->keys, id);
	rove_keys_wait();
	rove_usecnt_drain(&key->users);
}

/* Call under RCU. The tag is not checked. Return: NULL if @pd has none. */
struct rove_key *rove_key_find(struct rove_port *port, const struct ib_pd *pd, u32 value)
{
	struct rove_key *key = rcu_dereference(*key_cache_slot(value));

	/* A PD belongs to one device, so this also rules out another device's key. */
	if (unlikely(!key || key->pd != pd || READ_ONCE(key->value) != value))
		key = rove_table_find(&port->keys, value >> ROVE_KEY_TAG_BITS);
	return key && key->pd == pd ? key : NULL;
}

/* Looks a key up for a caller that is in no section. Return: a key to rove_key_put(), or NULL. */
struct rove_key *rove_key_get(struct rove_port *port, const struct ib_pd *pd, u32 value)
{
	struct rove_key *key = rove_key_find(port, pd, value);

	return key && rove_usecnt_tryget(&key->users) ? key : NULL;
}

/**
 * rove_key_invalidate() - end a fast registration, or a type 2 window's binding
 * @port: the device
 * @pd: the PD of the QP that asks
 * @value: the key
 * @qpn: that QP's number. A window is invalidated only through the QP that bound it
 *
 * Call under RCU with BHs off. No copy through the key is running on return.
 *
 * Return: whether the key is one that may be invalidated, or already was.
 */
bool rove_key_invalidate(struct rove_port *port, const struct ib_pd *pd, u32 value, u32 qpn)
{
	struct rove_key *key = rove_key_get(port, pd, value);
	const struct rove_sge empty = { .key = value };
	bool allowed;

	if (!key)
		return false;

	write_lock(&key->lock);
	allowed = key->ops->invalidate &&
		  (!key->access || !rove_key_check(key, &empty, 0, qpn));
	if (allowed)
		key->ops->invalidate(key);
	write_unlock(&key->lock);
	rove_key_put(key);
	return allowed;
}

static int key_prefetch(struct rove_key *key, const struct ib_sge *sge, enum rove_fault_mode mode)
{
	if (!key->ops->fault || key->value != sge->lkey)
		return -EINVAL;
	if (mode == ROVE_FAULT_WRITE && !(key->access & IB_ACCESS_LOCAL_WRITE))
		return -EPERM;
	if (!rove_key_covers(key, sge->addr, sge->length))
		return -EFAULT;
	return key->ops->fault(key, sge->addr - key->iova, sge->length, mode);
}

/* For ibv_advise_mr(), whose error numbers these are. */
int rove_key_prefetch(struct rove_port *port, const struct ib_pd *pd, const struct ib_sge *sge,
		      enum rove_fault_mode mode)
{
	struct rove_key *key;
	int err;

	rcu_read_lock();
	key = rove_key_get(port, pd, sge->lkey);
	rcu_read_unlock();
	if (!key)
		return -ENOENT;
	err = key_prefetch(key, sge, mode);
	rove_key_put(key);
	/* The process has changed those pages meanwhile, and this was only advice. */
	return err == -EBUSY ? 0 : err;
}
