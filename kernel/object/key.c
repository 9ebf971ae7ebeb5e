// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/random.h>
#include <linux/slab.h>

#include "object/key.h"

/*
 * Random numbers make a table four levels deep. So of all devices' keys, the
 * newest for each value of the low bits is here too, for look-up under RCU.
 */
static struct rove_key __rcu *newest[1024];

static struct rove_key __rcu **newest_slot(u32 value)
{
	return &newest[(value >> ROVE_KEY_TAG_BITS) % ARRAY_SIZE(newest)];
}

/* Return: a key that grants nothing yet, or NULL. */
struct rove_key *rove_key_create(const struct ib_pd *pd, enum rove_key_kind kind)
{
	struct rove_key *key = kzalloc(sizeof(*key), GFP_KERNEL_ACCOUNT);

	if (!key)
		return NULL;
	rove_users_init(&key->users);
	rwlock_init(&key->lock);
	key->kind = kind;
	key->pd = pd;
	key->page_shift = PAGE_SHIFT;
	return key;
}

/* Gives it its value. */
int rove_key_publish(struct rove_port *port, struct rove_key *key)
{
	u32 id;
	int err = rove_table_reserve_random(&port->keys, &id, GFP_KERNEL);

	if (err)
		return err;
	key->value = id << ROVE_KEY_TAG_BITS | get_random_u8();
	rove_table_publish(&port->keys, id, key);
	rcu_assign_pointer(*newest_slot(key->value), key);
	return 0;
}

/* Publishes @key with the value of @old, which is an MR's and is then to be unpublished. */
void rove_key_supersede(struct rove_port *port, struct rove_key *key, const struct rove_key *old)
{
	key->value = old->value;
	rove_table_publish(&port->keys, key->value >> ROVE_KEY_TAG_BITS, key);
	rcu_assign_pointer(*newest_slot(key->value), key);
}

/* No skb refers to registered memory, so the wait does not depend on the network. */
void rove_key_unpublish(struct rove_port *port, struct rove_key *key)
{
	u32 value = READ_ONCE(key->value);
	u32 id = value >> ROVE_KEY_TAG_BITS;

	cmpxchg((struct rove_key __force **)newest_slot(value), key, NULL);
	if (rove_table_find(&port->keys, id) == key)
		rove_table_remove(&port->keys, id);
	rove_users_drain(&key->users);
}

/* Call under RCU. The tag is not looked at. Return: a key to rove_key_put(), or NULL. */
struct rove_key *rove_key_get(struct rove_port *port, const struct ib_pd *pd, u32 value)
{
	struct rove_key *key = rcu_dereference(*newest_slot(value));

	/* A PD is of one device. */
	if (unlikely(!key || key->pd != pd || READ_ONCE(key->value) != value))
		key = rove_table_find(&port->keys, value >> ROVE_KEY_TAG_BITS);
	return key && key->pd == pd && rove_users_enter(&key->users) ? key : NULL;
}

/* Makes it free. Call with its lock held for writing. */
void rove_key_revoke(struct rove_key *key)
{
	lockdep_assert_held_write(&key->lock);

	key->access = 0;
	key->qpn = 0;
	/* Release: the MR may be freed the moment that it has no windows. */
	if (key->parent)
		atomic_dec_return_release(&key->parent->windows);
	key->parent = NULL;
}

/**
 * rove_key_invalidate() - end a fast registration, or a type 2 window's binding
 * @port: the device
 * @pd: the PD of the QP that asks
 * @value: the key
 * @remote_qpn: that QP's number if the request is its peer's, or else 0
 *
 * Call under RCU with BHs off. No copy through the key is running on return.
 *
 * Return: whether the key is one that may be invalidated, or already was.
 */
bool rove_key_invalidate(struct rove_port *port, const struct ib_pd *pd, u32 value, u32 remote_qpn)
{
	struct rove_key *key = rove_key_get(port, pd, value);
	bool allowed;

	if (!key)
		return false;

	write_lock(&key->lock);
	allowed = (key->kind == ROVE_KEY_FAST || key->kind == ROVE_KEY_WINDOW_2) &&
		  (!key->access || rove_key_grants(key, value, 0, remote_qpn ?: key->qpn));
	if (allowed)
		rove_key_revoke(key);
	write_unlock(&key->lock);
	rove_key_put(key);
	return allowed;
}
