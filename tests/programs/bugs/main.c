// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <stdio.h>

#include "connect.h"

static const char usage[] =
	"usage: rove-bugs\n"
	"       rove-bugs NAME client|server [mended]\n"
	"\n"
	"The first form lists each program's kind, name and reason. The second runs one end of a\n"
	"program, whose standard input must be a socket to the other end.\n";

static const struct kind {
	const char *name;
	const struct program *programs;
} kinds[] = {
	{"bug", buffer_bugs},	  {"bug", abandonment_bugs},
	{"bug", stale_mr_bugs},	  {"bug", order_bugs},
	{"bug", hang_bugs},	  {"lawful", lawful_programs},
	{"litmus", litmus_tests}, {},
};

bool mended;
int this_round;

static int run(void (*one_round)(void))
{
	setvbuf(stdout, NULL, _IONBF, 0);
	connect_to_peer();
	for (this_round = 1; this_round <= ROUNDS; this_round++) {
		if (one_round)
			one_round();
		meet();
	}
	return 0;
}

int main(int argc, char **argv)
{
	const struct program *program;
	const struct kind *kind;

	mended = argc == 4 && !strcmp(argv[3], "mended");
	for (kind = kinds; kind->name; kind++) {
		for (program = kind->programs; program->name; program++) {
			if (argc == 1)
				printf("%s %s %s\n", kind->name, program->name, program->reason);
			else if (argc == 3 + mended && !strcmp(argv[1], program->name))
				return run(strcmp(argv[2], "server") ? program->client :
								       program->server);
		}
	}
	if (argc == 1)
		return 0;
	fputs(usage, stderr);
	return 2;
}
