/*
 * Checks that an NMI preserves the interrupted state. The spin loop must not modify any register under test,
 * so another CPU sends the first NMI. Once an NMI has interrupted the loop, the handler sends NMIs to its own
 * CPU, and each is delivered immediately after the previous IRET.
 */
#include "cpu/apic.h"
#include "cpu/time.h"
#include "cpu/user.h"
#include "harness/test.h"
#include "nmi/nmi.h"
#include "suites/common/sources.h"

#define NMI_CHAIN_LENGTH 256
#define RING_COUNT	 2

/* The product of these two limits takes several seconds on silicon. */
#define MAX_SPIN_CALLS	BIT(12)
#define SPIN_ITERATIONS BIT(15)

#define SEND_INTERVAL_US  500
#define MAX_SEND_ATTEMPTS 10000

u64 check_registers_during_spin(u64 iterations, volatile u64 *done);
extern const u8 spin_loop[], spin_loop_end[];

struct spin_receiver {
	struct nmi_source source;
	volatile u64 nmi_count, done;
	volatile u64 rings_done;
};

static unsigned handle_nmi(struct nmi_source *source, const struct iret_frame *frame)
{
	struct spin_receiver *receiver = (struct spin_receiver *)source;

	if (frame->rip >= (u64)spin_loop && frame->rip < (u64)spin_loop_end && !receiver->done) {
		receiver->done = ++receiver->nmi_count == NMI_CHAIN_LENGTH;
		if (!receiver->done)
			apic_send_nmi(this_cpu());
	}
	return 1;
}

static void disable_receiver(struct nmi_source *source)
{
	((struct spin_receiver *)source)->done = true;
}

static void expect_registers_preserved(struct test *t, const struct test *sender)
{
	struct spin_receiver *receiver = t->peer_data;

	for (unsigned ring = 0; ring <= 3; ring += 3) {
		u64 changed = 0;

		receiver->nmi_count = 0;
		receiver->done = false;
		for (u64 remaining = MAX_SPIN_CALLS; remaining && !receiver->done && sender->running;
		     remaining--)
			changed |= ring ? user_call(SPIN_ITERATIONS, (u64)&receiver->done, 0, 0,
						    check_registers_during_spin)
					: check_registers_during_spin(SPIN_ITERATIONS, &receiver->done);

		set_check_context(t, "ring=%u", ring);
		add_failure_detail(t,
				   "bits=rax,rbx,rdx,rbp,r8,r9,r10,r11,r12,r13,r14,r15,rflags,stack nmis=%lu",
				   receiver->nmi_count);
		if (receiver->nmi_count)
			expect_bits(t, "changed", changed, 0);
		else
			mark_inconclusive(
				t,
				"0 NMIs from CPU %u interrupted the loop in ring %u; at least 1 is required",
				sender->cpu->index, ring);
		record_sum(t, "nmis", receiver->nmi_count);
		receiver->rings_done++;
	}
}

static void send_nmis(const struct test *destination)
{
	struct spin_receiver *receiver = destination->peer_data;

	for (int attempt = 0; attempt < MAX_SEND_ATTEMPTS && destination->running; attempt++) {
		if (wait_until_value(destination, &receiver->rings_done, RING_COUNT, SEND_INTERVAL_US))
			return;
		apic_send_nmi(destination->cpu);
	}
}

/* Returns true if this CPU has an even position among the active CPUs. Even and odd CPUs alternate roles. */
static bool is_first_sender(const struct test *t)
{
	bool even = true;

	for (; get_previous_cpu_test(t)->cpu->index < t->cpu->index; t = get_previous_cpu_test(t))
		even = !even;
	return even;
}

TEST(nmi, registers, "An NMI preserves the registers, flags and stack, in ring 0 and in ring 3",
     .source = SOURCE_NMI)
{
	struct test *next = get_next_cpu_test(t), *previous = get_previous_cpu_test(t);
	struct spin_receiver *receiver = TEST_ALLOC(t, struct spin_receiver);

	if (!next)
		skip_test(t, "needs a second CPU");
	receiver->source = (struct nmi_source){ .handle = handle_nmi, .disable = disable_receiver };
	t->peer_data = receiver;
	nmi_attach(&receiver->source);
	if (!sync_with_cpu(t, next))
		return;

	if (is_first_sender(t)) {
		send_nmis(next);
		expect_registers_preserved(t, previous);
	} else {
		expect_registers_preserved(t, previous);
		send_nmis(next);
	}

	/* The sender's last NMI may still be in flight. */
	sync_with_cpu(t, previous);
	nmi_expect_late(1);
}
