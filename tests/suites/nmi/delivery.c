/*
 * Tests of NMIs that are sent through the local APIC. They need no PMU, and every sampling test depends on
 * the behaviour that they check.
 */
#include "cpu/apic.h"
#include "cpu/time.h"
#include "harness/measurement.h"
#include "nmi/nmi.h"
#include "suites/common/sources.h"

#define BURST_LENGTH 32

/* This is the largest number of nested NMIs that the SMIs of a typical machine may cause during one test. */
#define MAX_SMI_NESTINGS 2
ESTIMATED_BOUND(smi_nestings, NO_GROSS_LIMIT,
		"SMIs let at most 2 NMIs nest during a test: on a CPU that cannot detect SMIs, more "
		"are inconclusive");

/*
 * A sender stops after this timeout. Only the receiving CPU makes a check, so a slow host cannot cause a
 * failure.
 */
#define DELIVERY_TIMEOUT_US (100 * US_PER_MS)

/* An NMI source that claims one NMI for each increment of `sent`. The sending CPU also accesses it. */
struct nmi_receiver {
	struct nmi_source source;
	volatile u64 sent, received;
	volatile bool send_from_handler; /* makes the handler send one more NMI to its own CPU */
};

static void send_nmi(struct nmi_receiver *receiver, const struct cpu *cpu)
{
	receiver->sent++;
	apic_send_nmi(cpu);
}

static unsigned handle_nmi(struct nmi_source *source, const struct iret_frame *frame)
{
	struct nmi_receiver *receiver = (struct nmi_receiver *)source;

	(void)frame;
	if (receiver->received == receiver->sent)
		return 0;

	if (receiver->send_from_handler) {
		receiver->send_from_handler = false;
		send_nmi(receiver, this_cpu());
		spin_cycles(2000);
	}
	receiver->received++;
	return 1;
}

static void disable_receiver(struct nmi_source *source)
{
	((struct nmi_receiver *)source)->send_from_handler = false;
}

static struct nmi_receiver *attach_receiver(struct test *t)
{
	struct nmi_receiver *receiver = TEST_ALLOC(t, struct nmi_receiver);

	receiver->source = (struct nmi_source){ .handle = handle_nmi, .disable = disable_receiver };
	t->peer_data = receiver;
	nmi_attach(&receiver->source);
	return receiver;
}

static bool wait_for_sent_nmis(struct nmi_receiver *receiver)
{
	u64 received = receiver->received;

	while (received != receiver->sent && nmi_wait_for_change(&receiver->received, received))
		received = receiver->received;
	return receiver->received == receiver->sent;
}

static void send_burst_to_self(struct test *t)
{
	struct nmi_receiver *receiver = t->peer_data;

	nmi_set_storm_limit(NMI_STORM_LIMIT);
	for (int i = 0; i < BURST_LENGTH && wait_for_sent_nmis(receiver); i++)
		send_nmi(receiver, t->cpu);
	wait_for_sent_nmis(receiver);
}

TEST(nmi, self, "An NMI that a CPU sends to itself is delivered exactly once", .source = SOURCE_NMI)
{
	struct nmi_receiver *receiver = attach_receiver(t);

	expect_no_unknown_nmis(t, "extra_nmis", send_burst_to_self, select_by_effort(t, 16, 1000));
	clear_check_context(t);
	expect_equal(t, "received", receiver->received, receiver->sent);
	record_sum(t, "sent", receiver->sent);
}

struct nesting_stats {
	u64 trials;
	u64 with_smi, without_smi; /* trials in which the second NMI interrupted the handler */
	struct disturbance_detector detector;
};

static void send_nmi_pair(void *argument)
{
	struct nmi_receiver *receiver = argument;

	receiver->send_from_handler = true;
	send_nmi(receiver, this_cpu());
	wait_for_sent_nmis(receiver);
}

static void run_nesting_trials(struct nmi_receiver *receiver, struct nesting_stats *stats)
{
	struct trap_frame trap;

	for (u64 trial = 0; trial < stats->trials && receiver->received == receiver->sent; trial++) {
		detector_start(&stats->detector);
		if (!trap_catch(send_nmi_pair, receiver, &trap) || !nmi_get_stats()->nested)
			continue;
		detector_stop(&stats->detector);
		if (detector_has_smi(&stats->detector))
			stats->with_smi++;
		else
			stats->without_smi++;
		nmi_get_stats()->nested = false;
		receiver->received = receiver->sent;
		nmi_attach(&receiver->source);
	}
}

/*
 * An SMI is architecturally permitted to unblock NMIs. A nested NMI is therefore a failure only on a CPU that
 * can detect SMIs.
 */
TEST(nmi, latched, "An NMI that arrives during the handler is latched, and delivered after the IRET",
     .source = SOURCE_NMI)
{
	struct nmi_receiver *receiver = attach_receiver(t);
	struct nesting_stats stats = { .trials = select_by_effort(t, 200, NMI_STORM_LIMIT / 4) };
	struct counter_config config = { 0 };
	struct window window;

	detector_init(&stats.detector, t->pmu, &config, OWN_NMIS_UNLIMITED);
	window_prepare(&window, t->pmu, &config);
	window_call((u64)receiver, (u64)&stats, run_nesting_trials, &window);

	expect_equal(t, "received", receiver->received, receiver->sent);
	if (stats.detector.smi_detection != SMIS_UNDETECTED)
		expect_equal(t, "nested", stats.without_smi, 0);
	else if (stats.without_smi > MAX_SMI_NESTINGS)
		mark_inconclusive(
			t, "%lu NMIs nested in the handler (limit %u), and this CPU cannot detect SMIs",
			stats.without_smi, MAX_SMI_NESTINGS);
	record_sum(t, "sent", receiver->sent);
	record_sum(t, "nested", stats.with_smi + stats.without_smi);
}

TEST(nmi, cross, "An NMI from another CPU is delivered", .source = SOURCE_NMI)
{
	struct test *next = get_next_cpu_test(t), *previous = get_previous_cpu_test(t);
	struct nmi_receiver *local = attach_receiver(t);

	if (!next)
		skip_test(t, "needs a second CPU");
	if (!sync_with_cpu(t, next))
		return;

	struct nmi_receiver *remote = next->peer_data;

	for (u64 trial = select_by_effort(t, 2 * BURST_LENGTH, NMI_STORM_LIMIT / 4); trial; trial--) {
		send_nmi(remote, next->cpu);
		if (!wait_until_value(next, &remote->received, remote->sent, DELIVERY_TIMEOUT_US))
			break;
	}
	if (!sync_with_cpu(t, previous))
		return;

	wait_for_sent_nmis(local);
	add_failure_detail(t, "sender=%u", previous->cpu->index);
	expect_equal(t, "received", local->received, local->sent);
	record_sum(t, "sent", local->sent);
}

TEST(nmi, idle, "The NMIs that the platform raises while no NMI source is armed", .measurement_only = true)
{
	u64 milliseconds = select_by_effort(t, 5, 1000), before = nmi_get_stats()->unknown;

	cpu_sleep_us(milliseconds * US_PER_MS);
	record_mean(t, "milliseconds", milliseconds);
	record_sum(t, "unknown", nmi_get_stats()->unknown - before);
}
