/* Tests the conversion of a CPUID dump to a profile of the model. */
#include "case.h"

#include <string.h>

#include <glib/gstdio.h>

#include "model/registry.h"

#define INTEL	       "0x00000000 0x00: eax=0x00000020 ebx=0x756e6547 ecx=0x6c65746e edx=0x49656e69\n"
#define HYGON	       "0x00000000 0x00: eax=0x0000000d ebx=0x6f677948 ecx=0x656e6975 edx=0x6e65476e\n"
#define UNKNOWN_VENDOR "0x00000000 0x00: eax=0x00000001 ebx=0x00000000 ecx=0x00000000 edx=0x00000000\n"
#define ZERO_REGISTERS " ebx=0x00000000 ecx=0x00000000 edx=0x00000000\n"
#define MODEL	       "0x00000001 0x00: eax=0x00090672" ZERO_REGISTERS
#define TYPE(n)	       "0x0000001a 0x00: eax=0x" #n ZERO_REGISTERS
#define LEAF(n)	       "0x" #n " 0x00: eax=0x00000000" ZERO_REGISTERS
#define EXTENDED(n)    "0x80000000 0x00: eax=0x800000" #n ZERO_REGISTERS
#define CORE(n)	       "CPU 7:\n" INTEL MODEL TYPE(n)

static const struct profile *load_dump_text(const char *text, char **error)
{
	g_autofree char *path = NULL;
	const struct profile *profile;

	assert_true(g_close(g_file_open_tmp(NULL, &path, NULL), NULL));
	assert_true(g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
	profile = load_profile_from_dump(path, error);
	g_unlink(path);
	return profile;
}

static void free_profile(const struct profile *profile)
{
	for (unsigned i = 0; i < MAX_CORE_TYPES; i++)
		g_free((void *)profile->core_types[i].leaves);
	g_free((void *)profile);
}

static u32 get_hybrid_leaf_eax(const struct core_type *core_type)
{
	assert_int_equal(core_type->leaf_count, 3);
	return core_type->leaves[2].value.eax;
}

CASE(groups_cpus_by_core_type)
{
	char *error = NULL;
	const struct profile *profile = load_dump_text(
		"CPU 0:\n" INTEL CORE(40000001) CORE(40000001) CORE(20000001) CORE(40000001), &error);

	assert_null(error);
	assert_int_equal(get_hybrid_leaf_eax(&profile->core_types[0]), 0x40000001);
	assert_int_equal(get_hybrid_leaf_eax(&profile->core_types[1]), 0x20000001);
	assert_int_equal(profile->core_types[2].leaf_count, 0);
	free_profile(profile);
}

CASE(derives_amd_microcode_from_signature)
{
	char *error = NULL;
	const struct profile *profile = load_dump_text(
		HYGON "0x00000001 0x00: eax=0x00910f21" ZERO_REGISTERS EXTENDED(01) LEAF(80000001), &error);

	assert_null(error);
	assert_int_equal(profile->microcode, 0x091021ff);
	free_profile(profile);
}

CASE(rejects_invalid_dumps)
{
	static const char *const cases[][2] = {
		{ "hello\n", "no CPUID leaves" },
		{ MODEL, "lacks leaf 0" },
		{ INTEL, "lacks leaf 1" },
		{ INTEL MODEL, "truncated: CPU 0 ends at leaf 0x1, before leaf 0xa" },
		{ INTEL MODEL LEAF(00000002) LEAF(0000000a), "ends at leaf 0xa, before leaf 0x80000000" },
		{ HYGON MODEL, "truncated: CPU 0 ends at leaf 0x1, before leaf 0x80000000" },
		{ HYGON MODEL EXTENDED(1f) LEAF(8000001a),
		  "ends at leaf 0x8000001a, before leaf 0x8000001b" },
		{ HYGON MODEL EXTENDED(28) LEAF(80000021),
		  "ends at leaf 0x80000021, before leaf 0x80000022" },
		{ CORE(40000001) "CPU 9:\n" INTEL MODEL, "truncated: CPU 9 ends at leaf 0x1" },
		{ UNKNOWN_VENDOR MODEL, "not AMD, Hygon, Intel or Zhaoxin" },
		{ INTEL MODEL "CPU 1:\n" HYGON MODEL, "CPUs 0 and 1 are of different vendors" },
		{ INTEL MODEL "0x0000000a 0x00: eax=0x07000403" ZERO_REGISTERS, "32 to 63 bits" },
		{ INTEL MODEL "0x0000000a 0x00: eax=0x07302103" ZERO_REGISTERS, "32 general counters" },
		{ CORE(40000001) CORE(40000002) CORE(40000003) CORE(20000001) CORE(20000002),
		  "4 core types" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		g_autofree char *error = NULL;

		assert_null(load_dump_text(cases[i][0], &error));
		if (!strstr(error, cases[i][1]))
			fail_msg("\"%s\" lacks \"%s\"", error, cases[i][1]);
	}
}
