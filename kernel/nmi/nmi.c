#include "nmi/nmi.h"

#include "cpu/apic.h"
#include "cpu/memory.h"
#include "lib/bound.h"

#define PORT_NMI_REASON 0x61

/* If this number of NMIs arrives after all sources were disabled, the platform is causing the storm. */
#define PLATFORM_STORM_THRESHOLD 1000
ESTIMATED_BOUND(nmi_storm, NO_GROSS_LIMIT,
		"20,000 NMIs beyond a test's own are a storm, and 1,000 more with every source "
		"disabled come from the platform");

#define REPEATED_STORM_LIMIT 16

/* The timeout is 2^18 cycles in total, which at any clock rate exceeds the 50 us that Linux waits. */
#define MAX_POLLS	256
#define CYCLES_PER_POLL 1024
ESTIMATED_BOUND(nmi_timeout, NO_GROSS_LIMIT,
		"A pending NMI arrives within 2^18 cycles, or it counts as lost: Linux waits 50 us "
		"for one on AMD CPUs");

void nmi_entry(void);
void nmi_dispatch(const struct iret_frame *frame);

static struct nmi_state *get_nmi_state(void)
{
	return this_cpu()->nmi;
}

static void disable_each_source(struct nmi_state *state)
{
	for (struct nmi_source *source = state->sources; source; source = source->next)
		source->disable(source);
}

static __attribute__((noinline)) void handle_storm(struct nmi_state *state)
{
	if (state->storm_limit == 0 && state->sources) {
		state->stats.storm_detected = true;
		disable_each_source(state);
	} else if (state->storm_limit == -PLATFORM_STORM_THRESHOLD) {
		state->stats.platform_masked = true;
		apic_write(APIC_LVT1, apic_read(APIC_LVT1) | LVT_MASKED);
	}
}

static __attribute__((noinline, cold)) void abort_nested_nmi(const struct iret_frame *frame)
{
	nmi_get_stats()->nested = true;
	nmi_disable_sources();
	trap_abort(frame);
}

void nmi_dispatch(const struct iret_frame *frame)
{
	if ((u64)frame - frame->rsp < NMI_STACK_SIZE) {
		abort_nested_nmi(frame);
		return;
	}

	struct nmi_state *state = get_nmi_state();
	struct nmi_stats *stats = &state->stats;
	unsigned cause_count = 0;

	for (struct nmi_source *source = state->sources; source; source = source->next)
		cause_count += source->handle(source, frame);

	if (cause_count) {
		stats->claimed++;
		if (cause_count > 1)
			stats->expected_count += cause_count - 1;
	} else if (stats->expected_count) {
		stats->late++;
		stats->expected_count--;
	} else {
		stats->unknown++;
		stats->unknown_rip = frame->rip;
		stats->unknown_reason = inb(PORT_NMI_REASON);
	}

	if (--state->storm_limit <= 0)
		handle_storm(state);
}

void nmi_init(void)
{
	for_each_cpu(cpu, get_present_cpus()) {
		struct nmi_state *state = memory_alloc(sizeof(*state), CACHE_LINE);

		state->storm_limit = NMI_STORM_LIMIT;
		cpu->nmi = state;
	}
	trap_set_nmi_entry(nmi_entry);
}

void nmi_attach(struct nmi_source *source)
{
	struct nmi_state *state = get_nmi_state();

	/* A test that has had a storm has already failed, so a low limit ends further storms early. */
	nmi_set_storm_limit(state->stats.storm_detected ? REPEATED_STORM_LIMIT : NMI_STORM_LIMIT);
	source->next = state->sources;
	barrier();
	state->sources = source;
}

void nmi_detach(struct nmi_source *source)
{
	struct nmi_source *volatile *link = &get_nmi_state()->sources;

	while (*link && *link != source)
		link = &(*link)->next;
	if (*link)
		*link = source->next;
	barrier();
}

void nmi_set_storm_limit(u64 count)
{
	get_nmi_state()->storm_limit = (s64)min_u64(count, INT64_MAX);
}

void nmi_expect_late(unsigned count)
{
	/* A single instruction is atomic with respect to NMIs. A LOCK prefix would perturb event counts. */
	__asm__ volatile("addq %1, %0" : "+m"(nmi_get_stats()->expected_count) : "er"((u64)count) : "cc");
}

bool nmi_wait_for_change(const volatile u64 *word, u64 value)
{
	for (int poll = 0; poll < MAX_POLLS && *word == value; poll++)
		spin_cycles(CYCLES_PER_POLL);
	barrier();
	return *word != value;
}

void nmi_drain(void)
{
	volatile struct nmi_stats *stats = nmi_get_stats();

	for (u64 expected_count = stats->expected_count;
	     expected_count && nmi_wait_for_change(&stats->expected_count, expected_count) &&
	     !stats->storm_detected;)
		expected_count = stats->expected_count;
	stats->expected_count = 0;
}

void nmi_disable_sources(void)
{
	struct nmi_state *state = get_nmi_state();

	disable_each_source(state);
	state->sources = NULL;
}

void nmi_reset_stats(void)
{
	*nmi_get_stats() = (struct nmi_stats){ 0 };
	nmi_set_storm_limit(NMI_STORM_LIMIT);
}
