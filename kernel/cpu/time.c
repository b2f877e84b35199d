/*
 * Selects the clock source, and calibrates the TSC and the APIC timer. The PIT is never used, because it may
 * be clock-gated.
 */
#include "cpu/time.h"

#include "cpu/apic.h"
#include "cpu/internal.h"
#include "cpu/paging.h"
#include "lib/number.h"

#define PM_TIMER_HZ	   3579545
#define PM_TIMER_EXTENSION BITS(31, 24)

#define HPET_CAPABILITIES 0x00
#define HPET_64_BITS	  BIT(13)
#define HPET_PERIOD	  0x04 /* femtoseconds */
#define HPET_MAX_PERIOD	  100000000
#define HPET_CONFIG	  0x10
#define HPET_ENABLE	  BIT(0)
#define HPET_COUNT_LOW	  0xf0
#define HPET_COUNT_HIGH	  0xf4
#define HPET_SIZE	  0x400
#define FS_PER_SECOND	  UINT64_C(1000000000000000)

#define CPUID_TSC 0x15

#define CALIBRATION_US	 2000
#define READING_ATTEMPTS 5
#define POLLS_PER_TICK	 1000
#define MAX_JUMPS	 16

struct clock {
	const char *name;
	u64 (*read)(void);
	u64 hz;
	u64 mask;
};

/* Holds simultaneous readings of the clock source, the TSC and the APIC timer. */
struct reading {
	u64 ticks;
	u64 tsc;
	u32 timer;
};

static struct timers platform_timers;
static struct clock clock;
static u64 first_ticks;
static u64 latest_ticks; /* extended to 64 bits */
static u64 tsc_rate;
static u64 timer_rate;

static u64 read_pm_timer(void)
{
	if (platform_timers.pm_timer.in_memory)
		return *(volatile u32 *)platform_timers.pm_timer.address;
	return inl(platform_timers.pm_timer.address);
}

static volatile u32 *get_hpet_register(unsigned offset)
{
	return (volatile u32 *)(platform_timers.hpet + offset);
}

/* If the high half changed, the low half is read again. The next carry is 2^32 ticks later. */
static u64 read_hpet(void)
{
	u32 high_before = *get_hpet_register(HPET_COUNT_HIGH);
	u32 low = *get_hpet_register(HPET_COUNT_LOW);
	u32 high = *get_hpet_register(HPET_COUNT_HIGH);

	return (u64)high << 32 | (high == high_before ? low : *get_hpet_register(HPET_COUNT_LOW));
}

static u64 read_ticks(void)
{
	u64 latest = __atomic_load_n(&latest_ticks, __ATOMIC_ACQUIRE);
	u64 now = latest + ((clock.read() - latest) & clock.mask);

	/* Another CPU may have stored a later value concurrently, or may have a TSC that is ahead. */
	while ((s64)(now - latest) > 0) {
		if (__atomic_compare_exchange_n(&latest_ticks, &latest, now, false, __ATOMIC_ACQ_REL,
						__ATOMIC_ACQUIRE))
			return now;
	}
	return latest;
}

/*
 * Returns the reading that took the fewest ticks in READING_ATTEMPTS attempts, because an SMI may delay any
 * one.
 */
static struct reading read_all_timers(void)
{
	struct reading best = { 0 };
	u64 min_latency = UINT64_MAX;

	for (unsigned attempt = 0; attempt < READING_ATTEMPTS; attempt++) {
		struct reading reading;

		reading.ticks = read_ticks();
		reading.tsc = rdtsc();
		reading.timer = apic_read(APIC_TMCCT);

		u64 latency = read_ticks() - reading.ticks;

		if (latency < min_latency) {
			best = reading;
			min_latency = latency;
		}
	}
	return best;
}

static u64 get_cpuid_tsc_hz(void)
{
	struct cpuid tsc = cpuid(CPUID_TSC, 0);

	return tsc.eax ? (u64)tsc.ecx * tsc.ebx / tsc.eax : 0;
}

/*
 * Polls the clock for CALIBRATION_US. Returns false if it stops for POLLS_PER_TICK reads, or jumps MAX_JUMPS
 * times, as reads from a wrong address may. An SMI also causes a jump, but not repeatedly.
 */
static bool check_clock_stability(void)
{
	u64 required_ticks = mul_div_u64(CALIBRATION_US, clock.hz, US_PER_SECOND), elapsed_ticks = 0;
	u64 previous_ticks = clock.read();
	unsigned poll_count = 0, jump_count = 0;

	while (elapsed_ticks < required_ticks && poll_count < POLLS_PER_TICK && jump_count < MAX_JUMPS) {
		u64 step = (clock.read() - previous_ticks) & clock.mask;

		previous_ticks += step;
		poll_count = step ? 0 : poll_count + 1;
		if (step > required_ticks)
			jump_count++;
		else
			elapsed_ticks += step;
	}
	return elapsed_ticks >= required_ticks;
}

/*
 * Selects `candidate` as the clock source, and calibrates the TSC and the APIC timer. Returns false if it is
 * unstable.
 */
static bool probe_clock(struct clock candidate)
{
	clock = candidate;
	first_ticks = latest_ticks = clock.read();
	apic_write(APIC_TMICT, UINT32_MAX);

	struct reading start = read_all_timers();
	bool is_stable = check_clock_stability();
	struct reading end = read_all_timers();

	timer_disarm();
	timer_rate = mul_div_u64(start.timer - end.timer, clock.hz, end.ticks - start.ticks);
	tsc_rate = get_cpuid_tsc_hz() ?: mul_div_u64(end.tsc - start.tsc, clock.hz, end.ticks - start.ticks);
	return is_stable;
}

/*
 * Firmware may set TMR_VAL_EXT for a 24-bit timer, whose upper byte is hardwired. A 32-bit timer whose upper
 * byte is all zeros or all ones at this moment is used as a 24-bit one, which is always valid.
 */
static bool is_pm_timer_32_bits(void)
{
	if (!platform_timers.pm_timer.address || !platform_timers.pm_timer_32_bits)
		return false;

	u64 extension = read_pm_timer() & PM_TIMER_EXTENSION;

	return extension && extension != PM_TIMER_EXTENSION;
}

static bool probe_pm_timer(void)
{
	if (!platform_timers.pm_timer.address)
		return false;
	return probe_clock((struct clock){ "pm-timer", read_pm_timer, PM_TIMER_HZ,
					   make_low_mask(platform_timers.pm_timer_32_bits ? 32 : 24) });
}

static bool probe_hpet(void)
{
	if (!platform_timers.hpet)
		return false;
	paging_map_device(platform_timers.hpet, HPET_SIZE);

	u32 period = *get_hpet_register(HPET_PERIOD);

	if (!period || period > HPET_MAX_PERIOD)
		return false;
	*get_hpet_register(HPET_CONFIG) |= HPET_ENABLE;
	return probe_clock((struct clock){
		"hpet", read_hpet, FS_PER_SECOND / period,
		make_low_mask(*get_hpet_register(HPET_CAPABILITIES) & HPET_64_BITS ? 64 : 32) });
}

/*
 * A full wraparound between two reads is undetectable. A 24-bit PM timer wraps in 4.7 s, so it is tried last.
 */
void time_init(const struct timers *timers)
{
	platform_timers = *timers;
	if (platform_timers.pm_timer.address && platform_timers.pm_timer.in_memory)
		paging_map_device(platform_timers.pm_timer.address, sizeof(u32));
	platform_timers.pm_timer_32_bits = is_pm_timer_32_bits();
	if ((platform_timers.pm_timer_32_bits && probe_pm_timer()) || probe_hpet() || probe_pm_timer())
		return;
	probe_clock((struct clock){ "tsc", rdtsc, get_cpuid_tsc_hz() ?: platform_timers.approximate_tsc_hz,
				    UINT64_MAX });
}

u64 get_time_us(void)
{
	return mul_div_u64(read_ticks() - first_ticks, US_PER_SECOND, clock.hz);
}

const char *get_time_source(void)
{
	return clock.name;
}

u64 get_tsc_hz(void)
{
	return tsc_rate;
}

bool timer_is_running(void)
{
	return timer_rate;
}

void timer_arm(u64 us)
{
	apic_write(APIC_TMICT, min_u64(mul_div_u64(us, timer_rate, US_PER_SECOND), UINT32_MAX - 1) + 1);
}

void timer_disarm(void)
{
	apic_write(APIC_TMICT, 0);
}
