/* This is the program that perf measures. Usage: target switch|split|load|ring ITERATIONS */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* These are defined in loops.asm. */
void run_long_loop(unsigned long iterations);
void run_short_loop(unsigned long iterations);
void run_load_loop(unsigned long iterations);
void run_jump_ring(unsigned long iterations);

static volatile unsigned long hits[20];

#define CASE(n)            \
	case n:            \
		hits[n]++; \
		break

/* The 20 targets are equally likely, so the table jump mispredicts 0.95 times per iteration. */
static void run_rand_switch(unsigned long iterations)
{
	while (iterations--) {
		switch (rand() % 20) {
			CASE(0);
			CASE(1);
			CASE(2);
			CASE(3);
			CASE(4);
			CASE(5);
			CASE(6);
			CASE(7);
			CASE(8);
			CASE(9);
			CASE(10);
			CASE(11);
			CASE(12);
			CASE(13);
			CASE(14);
			CASE(15);
			CASE(16);
			CASE(17);
			CASE(18);
			CASE(19);
		}
	}
}

static void run_split_loops(unsigned long iterations)
{
	run_long_loop(3 * iterations);
	run_short_loop(iterations);
}

static const struct {
	const char *name;
	void (*run)(unsigned long iterations);
} workloads[] = {
	{ "switch", run_rand_switch },
	{ "split", run_split_loops },
	{ "load", run_load_loop },
	{ "ring", run_jump_ring },
};

int main(int argc, char **argv)
{
	for (size_t i = 0; argc == 3 && i < sizeof(workloads) / sizeof(workloads[0]); i++) {
		if (!strcmp(argv[1], workloads[i].name)) {
			workloads[i].run(strtoul(argv[2], NULL, 10));
			return 0;
		}
	}
	fputs("usage: target switch|split|load|ring ITERATIONS\n", stderr);
	return 2;
}
