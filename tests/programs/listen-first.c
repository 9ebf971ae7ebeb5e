// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * A library for LD_PRELOAD in a server and its client, which makes each rdma_connect() wait for an
 * rdma_listen() on its port. qperf -cm1 and perftest -R tell their client to connect before their
 * server listens. Over any device, ib_cm rejects a client that wins that race, and it then fails.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <rdma/rdma_cma.h>
#include <semaphore.h>
#include <stdio.h>

/* Counts the listeners on a port that no client has used yet, across network namespaces. */
static sem_t *listeners_on(__be16 port)
{
	char name[32];
	sem_t *listeners;

	snprintf(name, sizeof(name), "/listen-first-%u", be16toh(port));
	listeners = sem_open(name, O_CREAT, 0600, 0);
	if (listeners == SEM_FAILED)
		err(1, "%s", name);
	return listeners;
}

int rdma_listen(struct rdma_cm_id *id, int backlog)
{
	typeof(rdma_listen) *real_listen = dlsym(RTLD_NEXT, __func__);

	return real_listen(id, backlog) ?: sem_post(listeners_on(rdma_get_src_port(id)));
}

int rdma_connect(struct rdma_cm_id *id, struct rdma_conn_param *param)
{
	typeof(rdma_connect) *real_connect = dlsym(RTLD_NEXT, __func__);
	sem_t *listeners = listeners_on(rdma_get_dst_port(id));

	while (sem_wait(listeners) && errno == EINTR)
		;
	return real_connect(id, param);
}
