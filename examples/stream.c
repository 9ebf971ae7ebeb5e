// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Times a stream of RDMA WRITEs. The client waits for their completions by spinning on its CQ or
 * by sleeping on its channel. Under "rove-lab --virtual-time", both find the link's rate.
 *
 * The other two modes hang, and show what "rove-lab --timeout" says then. "send" sends to a server
 * that posts no receive, and "unarmed" sleeps without having armed its CQ.
 *
 * usage: stream server ADDRESS
 *        stream client ADDRESS spin|sleep|send|unarmed [MESSAGES]
 * build: cc stream.c -o stream -lrdmacm -libverbs
 */
#include <err.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <rdma/rdma_verbs.h>

#define PORT	"7472"
#define SIZE	65536
#define DEPTH	16

/* What the server tells its client. */
struct target {
	uintptr_t address;
	unsigned int rkey;
};

static char buffer[SIZE];

static void check(bool failed, const char *what)
{
	if (failed)
		err(1, "%s", what);
}

static double seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

static struct rdma_cm_id *make_endpoint(const char *address, int flags)
{
	struct rdma_addrinfo hints = { .ai_flags = flags, .ai_port_space = RDMA_PS_TCP };
	struct ibv_qp_init_attr attr = {
		.cap = { DEPTH, 1, 1, 1, 0 }, .qp_type = IBV_QPT_RC, .sq_sig_all = 1,
	};
	struct rdma_addrinfo *info;
	struct rdma_cm_id *id;

	check(rdma_getaddrinfo(address, PORT, &hints, &info), address);
	check(rdma_create_ep(&id, info, NULL, &attr), "rdma_create_ep");
	rdma_freeaddrinfo(info);
	return id;
}

static void await_completion(struct rdma_cm_id *id, const char *mode)
{
	struct ibv_cq *cq;
	struct ibv_wc wc;
	void *context;
	int found;

	if (!strcmp(mode, "unarmed"))
		ibv_get_cq_event(id->send_cq_channel, &cq, &context);
	do
		found = strcmp(mode, "spin") ? rdma_get_send_comp(id, &wc) :
					       ibv_poll_cq(id->send_cq, 1, &wc);
	while (!found);
	check(found < 0, "polling");
	if (wc.status != IBV_WC_SUCCESS)
		errx(1, "a request has failed: %s", ibv_wc_status_str(wc.status));
}

static void run_client(const char *address, const char *mode, int messages)
{
	struct rdma_cm_id *id = make_endpoint(address, 0);
	struct ibv_mr *mr = rdma_reg_msgs(id, buffer, SIZE);
	struct target target;
	double start;

	check(!mr, "rdma_reg_msgs");
	check(rdma_connect(id, NULL), "rdma_connect");
	memcpy(&target, id->event->param.conn.private_data, sizeof(target));
	if (!strcmp(mode, "send"))
		check(rdma_post_send(id, NULL, buffer, 1, mr, 0), "rdma_post_send");

	start = seconds();
	for (int posted = 0, done = 0; done < messages; done++) {
		for (; posted < messages && posted < done + DEPTH - 1; posted++)
			check(rdma_post_write(id, NULL, buffer, SIZE, mr, 0, target.address,
					      target.rkey), "rdma_post_write");
		await_completion(id, mode);
	}
	printf("%.3f Gb/s\n", 8.0 * SIZE * messages / 1e9 / (seconds() - start));
	/* Exiting would tell the server too, but with one packet, which may be lost. */
	check(rdma_disconnect(id), "rdma_disconnect");
}

static void run_server(const char *address)
{
	struct rdma_cm_id *listener = make_endpoint(address, RAI_PASSIVE), *id;
	struct target target = { (uintptr_t)buffer };
	struct rdma_conn_param param = {
		.private_data = &target, .private_data_len = sizeof(target), .rnr_retry_count = 7,
	};
	struct rdma_cm_event *event;
	struct ibv_mr *mr;

	check(rdma_listen(listener, 1) || rdma_get_request(listener, &id), "rdma_listen");
	mr = rdma_reg_write(id, buffer, SIZE);
	check(!mr, "rdma_reg_write");
	target.rkey = mr->rkey;
	check(rdma_accept(id, &param), "rdma_accept");
	/* The next event is that the client has gone. */
	check(rdma_get_cm_event(id->channel, &event), "rdma_get_cm_event");
}

int main(int argc, char **argv)
{
	if (argc == 3 && !strcmp(argv[1], "server"))
		run_server(argv[2]);
	else if (argc > 3 && !strcmp(argv[1], "client"))
		run_client(argv[2], argv[3], argc > 4 ? atoi(argv[4]) : 2000);
	else
		errx(2, "usage: stream server ADDRESS | stream client ADDRESS MODE [MESSAGES]");
	return 0;
}
