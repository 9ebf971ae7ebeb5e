// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Sends a few messages to a server, which checks them. The client has one of these
 * bugs if it is named, and Documentation/testing-your-program.md finds each.
 *
 * usage: copy server ADDRESS
 *        copy client ADDRESS [overrun|status|reuse|depth|retries]
 * build: cc copy.c -o copy -lrdmacm -libverbs
 */
#include <err.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <rdma/rdma_verbs.h>

#define PORT		"7471"
#define MESSAGES	12
#define SIZE		512

static char messages[MESSAGES][SIZE];
static const char *bug = "";

static bool has_bug(const char *name)
{
	return !strcmp(bug, name);
}

static void check(bool failed, const char *what)
{
	if (failed)
		err(1, "%s", what);
}

static struct rdma_cm_id *make_endpoint(const char *address, int flags)
{
	struct rdma_addrinfo hints = { .ai_flags = flags, .ai_port_space = RDMA_PS_TCP };
	struct ibv_qp_init_attr attr = {
		.cap = { MESSAGES, MESSAGES, 1, 1, 0 }, .qp_type = IBV_QPT_RC, .sq_sig_all = 1,
	};
	struct rdma_addrinfo *info;
	struct rdma_cm_id *id;

	/* BUG: too short a queue, which most devices round up. */
	if (has_bug("depth"))
		attr.cap.max_send_wr = MESSAGES - 2;
	check(rdma_getaddrinfo(address, PORT, &hints, &info), address);
	check(rdma_create_ep(&id, info, NULL, &attr), "rdma_create_ep");
	rdma_freeaddrinfo(info);
	return id;
}

static void wait_for_send(struct rdma_cm_id *id)
{
	struct ibv_wc wc;

	check(rdma_get_send_comp(id, &wc) != 1, "rdma_get_send_comp");
	/* BUG: takes any completion for a success. */
	if (wc.status != IBV_WC_SUCCESS && !has_bug("status"))
		errx(1, "a send has failed: %s", ibv_wc_status_str(wc.status));
}

static void send_messages(struct rdma_cm_id *id, struct ibv_mr *mr)
{
	for (int i = 0; i < MESSAGES; i++) {
		/* BUG: one byte too many, which only the last message cannot afford. */
		size_t length = SIZE + (has_bug("overrun") && i == MESSAGES - 1);

		memset(messages[i], 'a' + i, SIZE);
		check(rdma_post_send(id, NULL, messages[i], length, mr, 0), "rdma_post_send");
		/* BUG: the buffer is the device's until its request has completed. */
		if (has_bug("reuse")) {
			memset(messages[i], 0, SIZE);
			wait_for_send(id);
			/* With nothing else to send, rove reads a buffer within its post. */
			usleep(5000);
		}
	}
	for (int i = 0; i < MESSAGES && !has_bug("reuse"); i++)
		wait_for_send(id);
}

static void run_client(const char *address)
{
	/* BUG: a packet that is lost is never sent again. */
	struct rdma_conn_param param = { .retry_count = has_bug("retries") ? 0 : 7 };
	struct rdma_cm_id *id = make_endpoint(address, 0);
	struct ibv_mr *mr = rdma_reg_msgs(id, messages, sizeof(messages));

	check(!mr, "rdma_reg_msgs");
	check(rdma_connect(id, &param), "rdma_connect");
	send_messages(id, mr);
	printf("sent %d messages\n", MESSAGES);
	/* Exiting would tell the server too, but with one packet, which may be lost. */
	check(rdma_disconnect(id), "rdma_disconnect");
}

static void run_server(const char *address)
{
	struct rdma_cm_id *listener = make_endpoint(address, RAI_PASSIVE), *id;
	struct ibv_wc wc[MESSAGES];
	struct rdma_cm_event *event;
	struct ibv_mr *mr;
	int count, good = 0;

	check(rdma_listen(listener, 1) || rdma_get_request(listener, &id), "rdma_listen");
	mr = rdma_reg_msgs(id, messages, sizeof(messages));
	check(!mr, "rdma_reg_msgs");
	for (int i = 0; i < MESSAGES; i++)
		check(rdma_post_recv(id, NULL, messages[i], SIZE, mr), "rdma_post_recv");
	check(rdma_accept(id, NULL), "rdma_accept");

	/* The next event is that the client has gone. */
	check(rdma_get_cm_event(id->channel, &event), "rdma_get_cm_event");
	count = ibv_poll_cq(id->recv_cq, MESSAGES, wc);
	for (int i = 0; i < count; i++)
		good += wc[i].status == IBV_WC_SUCCESS && messages[i][SIZE - 1] == 'a' + i;
	if (good != MESSAGES)
		errx(1, "only %d of %d messages have arrived whole", good, MESSAGES);
	printf("received %d messages\n", good);
}

int main(int argc, char **argv)
{
	if (argc < 3)
		errx(2, "usage: copy server ADDRESS | copy client ADDRESS [BUG]");
	if (argc > 3)
		bug = argv[3];
	if (strcmp(argv[1], "server"))
		run_client(argv[2]);
	else
		run_server(argv[2]);
	return 0;
}
