/*
 * Abstracts the differences between versions of QEMU's plugin interface. The benchmark's plugin also uses it.
 */
#pragma once

#include <dlfcn.h>
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Each version of the plugin interface is named after the first QEMU release that has it. */
enum {
	INTERFACE_7_2 = 1,
	INTERFACE_9_0 = 2,
	INTERFACE_9_1 = 3,
	INTERFACE_10_1 = 5,
	INTERFACE_11_1 = 7,
	INTERFACE_NEWEST = INTERFACE_11_1,
};

#define QEMU_RELEASE(major, minor) (100 * (major) + (minor))

/* This structure mirrors QEMU's qemu_info_t. */
struct qemu_info {
	const char *target;
	int oldest_interface, interface;
	bool system_emulation;
	int cpus, max_cpus;
};

/* Returns the QEMU_RELEASE of this process, or 0 if QEMU does not export its internals. */
static inline int qemu_get_release(void)
{
	struct version_info {
		struct {
			int64_t major, minor, micro;
		} * qemu;
		char *package;
	} * (*query_version)(void *error) = dlsym(RTLD_DEFAULT, "qmp_query_version");

	if (!query_version)
		return 0;

	struct version_info *version = query_version(NULL);
	const int release = QEMU_RELEASE(version->qemu->major, version->qemu->minor);

	g_free(version->qemu);
	g_free(version->package);
	g_free(version);
	return release;
}

/*
 * Returns the value for qemu_plugin_version, which QEMU checks before it passes qemu_info to the plugin.
 * Interface 7 added no symbol, so only the release identifies it.
 */
static inline int qemu_get_plugin_version(void)
{
	if (qemu_get_release() >= QEMU_RELEASE(11, 1))
		return INTERFACE_11_1;
	return dlsym(RTLD_DEFAULT, "qemu_plugin_scoreboard_new") ? INTERFACE_9_0 : INTERFACE_7_2;
}

/* The arguments are (plugin id, block) until QEMU 11.0, and (block, user data) from 11.1. */
typedef void translation_callback(void *first_argument, void *second_argument);

static inline void *qemu_get_translated_block(int interface, void *first_argument, void *second_argument)
{
	return interface >= INTERFACE_11_1 ? first_argument : second_argument;
}

/*
 * This is the type of qemu_plugin_insn_data(). Until QEMU 9.0 it ignores `buffer` and `size`, and returns the
 * bytes.
 */
typedef const void *instruction_data_function(const void *insn, void *buffer, size_t size);

/* Copies the first `size` bytes of `insn` to `buffer`. `size` must not exceed the instruction's length. */
static inline void qemu_copy_instruction(int interface, instruction_data_function *get_data, const void *insn,
					 void *buffer, size_t size)
{
	const void *bytes = get_data(insn, buffer, size);

	if (interface < INTERFACE_9_1)
		memcpy(buffer, bytes, size);
}
