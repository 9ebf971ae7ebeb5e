// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The table of peers, which only ibv_modify_qp() and the end of a QP look at. */
#include <linux/hashtable.h>
#include <linux/jhash.h>
#include <linux/once.h>
#include <linux/random.h>
#include <linux/slab.h>

#include "conn/peer.h"

static DEFINE_HASHTABLE(peers, 10);
static DEFINE_MUTEX(peers_lock);

static bool peer_matches(const struct rove_peer *peer, const struct rove_port *port,
			 const struct rove_path *path)
{
	const struct rove_path *own = &peer->cwnd.path;

	return peer->cwnd.port == port && rove_address_equal(&own->local, &path->local) &&
	       ipv6_addr_equal(&own->remote, &path->remote) &&
	       !((own->traffic_class ^ path->traffic_class) & ~INET_ECN_MASK) &&
	       own->service_level == path->service_level;
}

static u32 peer_hash(const struct rove_path *path)
{
	static u32 seed;

	get_random_sleepable_once(&seed, sizeof(seed));
	return jhash(&path->remote, sizeof(path->remote),
		     seed + path->traffic_class / 4 + ipv6_addr_hash(&path->local.ip));
}

/* Return: the peer that @path leads to, for rove_peer_put(); or NULL if memory is short. */
struct rove_peer *rove_peer_get(const struct rove_port *port, const struct rove_path *path)
{
	u32 hash = peer_hash(path);
	struct rove_peer *peer;

	mutex_lock(&peers_lock);
	hash_for_each_possible(peers, peer, link, hash)
		if (peer_matches(peer, port, path))
			goto found;

	peer = kzalloc(sizeof(*peer), GFP_KERNEL_ACCOUNT);
	if (!peer)
		goto unlock;
	rove_cwnd_init(&peer->cwnd, port, path);
	hash_add(peers, &peer->link, hash);
found:
	WRITE_ONCE(peer->qps, peer->qps + 1);
unlock:
	mutex_unlock(&peers_lock);
	return peer;
}

/* The QP has left the window. @peer may be NULL. */
void rove_peer_put(struct rove_peer *peer)
{
	if (!peer)
		return;
	mutex_lock(&peers_lock);
	WRITE_ONCE(peer->qps, peer->qps - 1);
	if (!peer->qps) {
		hash_del(&peer->link);
		kfree(peer);
	}
	mutex_unlock(&peers_lock);
}
