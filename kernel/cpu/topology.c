/*
 * An APIC id consists of socket, core and thread bit fields, whose widths are the same on every CPU of a
 * machine.
 */
#include "cpu/internal.h"

#define FEATURES_LOGICAL_COUNT BITS(23, 16) /* EBX */
#define FEATURES_HTT	       BIT(28)	    /* EDX */

#define CPUID_CACHES	 4
#define CACHES_TYPE	 BITS(4, 0)
#define CACHES_LAST_CORE BITS(31, 26)

#define CPUID_TOPOLOGY	  0xb
#define CPUID_TOPOLOGY_V2 0x1f
#define TOPOLOGY_SHIFT	  BITS(4, 0)  /* EAX */
#define TOPOLOGY_TYPE	  BITS(15, 8) /* ECX */
#define TOPOLOGY_SMT	  1
#define TOPOLOGY_LEVELS	  8

#define CPUID_AMD_SIZES	    0x80000008
#define SIZES_APIC_ID_WIDTH BITS(15, 12) /* ECX */
#define CPUID_AMD_CORE	    0x8000001e
#define CORE_LAST_THREAD    BITS(15, 8) /* EBX */

struct id_widths {
	unsigned thread;
	unsigned socket; /* total width in bits of the fields below the socket number */
};

static unsigned get_id_width(u64 count)
{
	return count > 1 ? find_last_bit(count - 1) + 1 : 0;
}

static bool read_topology_leaf(u32 leaf, struct id_widths *widths)
{
	unsigned level = 0;

	for (; level < TOPOLOGY_LEVELS; level++) {
		struct cpuid id = cpuid(leaf, level);

		if (!FIELD_GET(TOPOLOGY_TYPE, id.ecx))
			break;
		widths->socket = FIELD_GET(TOPOLOGY_SHIFT, id.eax);
		if (FIELD_GET(TOPOLOGY_TYPE, id.ecx) == TOPOLOGY_SMT)
			widths->thread = widths->socket;
	}
	return level > 0;
}

static struct id_widths read_legacy_leaves(void)
{
	struct cpuid features = cpuid(CPUID_FEATURES, 0);
	u32 caches = cpuid(CPUID_CACHES, 0).eax;
	unsigned amd_width = FIELD_GET(SIZES_APIC_ID_WIDTH, cpuid(CPUID_AMD_SIZES, 0).ecx);
	struct id_widths widths = { .socket = amd_width };

	if (!amd_width && features.edx & FEATURES_HTT)
		widths.socket = get_id_width(FIELD_GET(FEATURES_LOGICAL_COUNT, features.ebx));
	if (caches & CACHES_TYPE)
		widths.thread = widths.socket -
				min_u64(widths.socket, get_id_width(FIELD_GET(CACHES_LAST_CORE, caches) + 1));
	else
		widths.thread = get_id_width(FIELD_GET(CORE_LAST_THREAD, cpuid(CPUID_AMD_CORE, 0).ebx) + 1);
	return widths;
}

void topology_init(void)
{
	struct id_widths widths = { 0 };

	if (!read_topology_leaf(CPUID_TOPOLOGY_V2, &widths) && !read_topology_leaf(CPUID_TOPOLOGY, &widths))
		widths = read_legacy_leaves();

	for_each_cpu(cpu, get_present_cpus()) {
		cpu->thread = cpu->apic_id & make_low_mask(widths.thread);
		cpu->core = (cpu->apic_id & make_low_mask(widths.socket)) >> widths.thread;
		cpu->socket = cpu->apic_id >> widths.socket;
	}
}
