/*
 * Builds a profile from a CPUID dump. The units depend only on CPUID, so the dump determines all behaviour.
 */
#include <string.h>

#include "model/dump/parse.h"
#include "model/registry.h"
#include "pmu/intel/lbr_regs.h"
#include "pmu/intel/regs.h"

#define LEAF_VENDOR	 0
#define LEAF_SIGNATURE	 1
#define LEAF_DESCRIPTORS 2
#define LEAF_EXTENDED	 0x80000000
#define VENDOR_LENGTH	 12

#define SIGNATURE_STEPPING	  BITS(3, 0)
#define SIGNATURE_MODEL		  BITS(7, 4)
#define SIGNATURE_EXTENDED_MODEL  BITS(19, 16)
#define SIGNATURE_EXTENDED_FAMILY BITS(27, 20)

#define LEAF_AMD_FEATURES      0x80000001
#define LEAF_AMD_CAPACITY      0x80000008
#define LEAF_AMD_IBS	       0x8000001b
#define LEAF_AMD_PERFMON       0x80000022
#define LEAF_AMD_TOPOLOGY      0x80000026
#define AMD_TOPOLOGY_CORE_TYPE BITS(31, 28)

#define MIN_WIDTH 32
#define MAX_WIDTH 63

/* A dump has no microcode revision, so the profile uses one that is newer than every erratum fix. */
#define NEWEST_INTEL_MICROCODE 0x0fffffff
#define NEWEST_AMD_REVISION    0xff

static const struct known_vendor {
	const char *name;
	enum vendor pmu;
} vendors[] = {
	{ "AuthenticAMD", VENDOR_AMD },	  { "HygonGenuine", VENDOR_AMD },   { "GenuineIntel", VENDOR_INTEL },
	{ "CentaurHauls", VENDOR_INTEL }, { "  Shanghai  ", VENDOR_INTEL },
};

/* These masks select the CPUID bits that distinguish core types. */
static const struct dump_leaf core_type_masks[] = {
	{ LEAF_VENDOR, 0, .ebx = ~0U, .ecx = ~0U, .edx = ~0U },
	{ LEAF_SIGNATURE, 0, .eax = ~0U },
	{ CPUID_PERFMON, 0, ~0U, ~0U, ~0U, ~0U },
	{ CPUID_HYBRID, 0, .eax = ~0U },
	{ CPUID_ARCH_LBR, 0, ~0U, ~0U, ~0U, ~0U },
	{ CPUID_PERFMON_EXT, PERFMON_EXT_COUNTERS, .eax = ~0U, .ebx = ~0U },
	{ LEAF_AMD_IBS, 0, .eax = ~0U },
	{ LEAF_AMD_PERFMON, 0, .eax = ~0U },
	{ LEAF_AMD_TOPOLOGY, 0, .ebx = AMD_TOPOLOGY_CORE_TYPE },
};

/* A leaf that either CPU lacks is ignored, so an incomplete CPU does not form a new core type. */
static bool is_same_core_type(const struct dump_cpu *first, const struct dump_cpu *second)
{
	for (const struct dump_leaf *mask = core_type_masks;
	     mask < core_type_masks + ARRAY_SIZE(core_type_masks); mask++) {
		const struct dump_leaf *a = dump_find_leaf(first, mask->leaf, mask->subleaf);
		const struct dump_leaf *b = dump_find_leaf(second, mask->leaf, mask->subleaf);

		if (a && b &&
		    (((a->eax ^ b->eax) & mask->eax) || ((a->ebx ^ b->ebx) & mask->ebx) ||
		     ((a->ecx ^ b->ecx) & mask->ecx) || ((a->edx ^ b->edx) & mask->edx)))
			return false;
	}
	return true;
}

/*
 * Stores the CPU with the most leaves of each core type in `core_types`, in order of appearance. Returns NULL
 * or an error message.
 */
static char *find_core_types(const GPtrArray *cpus, const struct dump_cpu *core_types[MAX_CORE_TYPES])
{
	for (unsigned i = 0; i < cpus->len; i++) {
		const struct dump_cpu *cpu = cpus->pdata[i];
		unsigned type_index = 0;

		while (type_index < MAX_CORE_TYPES && core_types[type_index] &&
		       !is_same_core_type(core_types[type_index], cpu))
			type_index++;
		if (type_index == MAX_CORE_TYPES)
			return g_strdup_printf("CPU %u exceeds the limit of %d core types", cpu->number,
					       MAX_CORE_TYPES);
		if (!core_types[type_index] || cpu->leaves->len > core_types[type_index]->leaves->len)
			core_types[type_index] = cpu;
	}
	return NULL;
}

static const struct known_vendor *find_vendor(const struct dump_cpu *cpu)
{
	const struct dump_leaf *leaf = dump_find_leaf(cpu, LEAF_VENDOR, 0);
	const u32 name[] = { leaf->ebx, leaf->edx, leaf->ecx };

	for (size_t i = 0; i < ARRAY_SIZE(vendors); i++)
		if (memcmp(name, vendors[i].name, VENDOR_LENGTH) == 0)
			return &vendors[i];
	return NULL;
}

static bool is_valid_width(u64 width)
{
	return width >= MIN_WIDTH && width <= MAX_WIDTH;
}

static bool has_valid_counters(const struct dump_cpu *cpu)
{
	const struct dump_leaf *leaf = dump_find_leaf(cpu, CPUID_PERFMON, 0);

	if (!leaf || !FIELD_GET(PERFMON_EAX_VERSION, leaf->eax))
		return true;
	if (FIELD_GET(PERFMON_EDX_FIXED_COUNTERS, leaf->edx) &&
	    !is_valid_width(FIELD_GET(PERFMON_EDX_FIXED_WIDTH, leaf->edx)))
		return false;
	return is_valid_width(FIELD_GET(PERFMON_EAX_WIDTH, leaf->eax)) &&
	       FIELD_GET(PERFMON_EAX_COUNTERS, leaf->eax) <= GLOBAL_FIXED_SHIFT;
}

static char *check_core_type(const struct dump_cpu *cpu, const struct dump_cpu *first)
{
	if (!dump_find_leaf(cpu, LEAF_VENDOR, 0))
		return g_strdup_printf("CPU %u lacks leaf 0, which names the vendor", cpu->number);
	if (!dump_find_leaf(cpu, LEAF_SIGNATURE, 0))
		return g_strdup_printf("CPU %u lacks leaf 1, which names the model: is the dump truncated?",
				       cpu->number);
	if (!find_vendor(cpu))
		return g_strdup_printf("the vendor in leaf 0 of CPU %u is not AMD, Hygon, Intel or Zhaoxin",
				       cpu->number);
	if (find_vendor(cpu) != find_vendor(first))
		return g_strdup_printf("CPUs %u and %u are of different vendors", first->number, cpu->number);
	if (!has_valid_counters(cpu))
		return g_strdup_printf(
			"leaf 0xa of CPU %u exceeds the limits of %d general counters and %d to %d bits",
			cpu->number, GLOBAL_FIXED_SHIFT, MIN_WIDTH, MAX_WIDTH);
	return NULL;
}

/*
 * Returns the highest leaf that `cpu` enumerates and the model reads. An Intel dump without leaf 2 is an
 * excerpt rather than a tool's output, so it needs no extended leaf.
 */
static u32 get_last_required_leaf(const struct dump_cpu *cpu)
{
	static const u32 descending_leaves[] = { LEAF_AMD_PERFMON, LEAF_AMD_IBS, LEAF_AMD_CAPACITY,
						 LEAF_AMD_FEATURES };
	const struct dump_leaf *basic = dump_find_leaf(cpu, LEAF_VENDOR, 0);
	const struct dump_leaf *extended = dump_find_leaf(cpu, LEAF_EXTENDED, 0);

	for (size_t i = 0; extended && i < ARRAY_SIZE(descending_leaves); i++)
		if (extended->eax >= descending_leaves[i])
			return descending_leaves[i];
	if (find_vendor(cpu)->pmu == VENDOR_AMD || dump_find_leaf(cpu, LEAF_DESCRIPTORS, 0))
		return LEAF_EXTENDED;
	return basic->eax >= CPUID_PERFMON ? CPUID_PERFMON : LEAF_SIGNATURE;
}

/* Returns an error message if `cpu`, the dump's last CPU, ends before the last required leaf of `first`. */
static char *check_truncation(const struct dump_cpu *cpu, const struct dump_cpu *first)
{
	u32 last_leaf = g_array_index(cpu->leaves, struct dump_leaf, cpu->leaves->len - 1).leaf;
	u32 required_leaf = get_last_required_leaf(first);

	if (last_leaf >= required_leaf)
		return NULL;
	return g_strdup_printf("truncated: CPU %u ends at leaf 0x%x, before leaf 0x%x", cpu->number,
			       last_leaf, required_leaf);
}

/* AMD's microcode patch level consists of the CPU signature followed by a revision byte. */
static u32 get_newest_microcode(const struct dump_cpu *cpu)
{
	u32 signature = dump_find_leaf(cpu, LEAF_SIGNATURE, 0)->eax;

	if (find_vendor(cpu)->pmu == VENDOR_INTEL)
		return NEWEST_INTEL_MICROCODE;
	return FIELD_GET(SIGNATURE_EXTENDED_FAMILY, signature) << 24 |
	       FIELD_GET(SIGNATURE_EXTENDED_MODEL, signature) << 20 |
	       FIELD_GET(SIGNATURE_MODEL, signature) << 12 | FIELD_GET(SIGNATURE_STEPPING, signature) << 8 |
	       NEWEST_AMD_REVISION;
}

static struct core_type copy_leaves(const struct dump_cpu *cpu)
{
	struct cpuid_leaf *leaves = g_new(struct cpuid_leaf, cpu->leaves->len);

	for (unsigned i = 0; i < cpu->leaves->len; i++) {
		const struct dump_leaf *from = &g_array_index(cpu->leaves, struct dump_leaf, i);

		leaves[i] = (struct cpuid_leaf){ from->leaf,
						 from->subleaf,
						 { from->eax, from->ebx, from->ecx, from->edx } };
	}
	return (struct core_type){ leaves, cpu->leaves->len };
}

const struct profile *load_profile_from_dump(const char *path, char **error)
{
	g_autoptr(GError) read_error = NULL;
	g_autoptr(GPtrArray) cpus = dump_read(path, &read_error);
	const struct dump_cpu *core_types[MAX_CORE_TYPES] = { 0 };
	const struct dump_cpu *last_cpu = cpus ? cpus->pdata[cpus->len - 1] : NULL;
	g_autofree char *message = cpus ? find_core_types(cpus, core_types) : g_strdup(read_error->message);
	struct profile *profile;

	for (unsigned i = 0; !message && i < MAX_CORE_TYPES && core_types[i]; i++)
		message = check_core_type(core_types[i], core_types[0]);
	if (!message && core_types[0] && last_cpu)
		message = check_truncation(last_cpu, core_types[0]);
	if (message || !core_types[0]) {
		*error = g_strdup_printf("CPUID dump %s: %s", path, message);
		return NULL;
	}
	profile = g_new0(struct profile, 1);
	profile->entry =
		(struct catalog_entry){ CATALOG_PROFILE, "dump", NULL, "the CPU model in a CPUID dump" };
	profile->microcode = get_newest_microcode(core_types[0]);
	for (unsigned i = 0; i < MAX_CORE_TYPES && core_types[i]; i++)
		profile->core_types[i] = copy_leaves(core_types[i]);
	return profile;
}
