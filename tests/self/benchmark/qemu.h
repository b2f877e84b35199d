/*
 * Declares the subset of the plugin API of QEMU 7.2 to 11.1 that the profiler uses. Debian 12 has no header
 * for it.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "../../../tools/model/qemu/interface.h"

#define QEMU_PLUGIN_MEM_RW 3

int qemu_plugin_install(uint64_t id, const struct qemu_info *info, int argc, char **argv);

/* The arguments of `done` and of the exit callback differ between versions. The profiler ignores them. */
void qemu_plugin_reset(uint64_t id, void (*done)(void), void *data);
void qemu_plugin_register_atexit_cb(uint64_t id, void (*callback)(void), void *data);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, translation_callback *callback, void *data);
void qemu_plugin_register_vcpu_insn_exec_cb(void *insn, void (*callback)(unsigned cpu, void *data), int flags,
					    void *data);
void qemu_plugin_register_vcpu_mem_cb(void *insn,
				      void (*callback)(unsigned cpu, uint32_t access, uint64_t address,
						       void *data),
				      int flags, int accesses, void *data);

size_t qemu_plugin_tb_n_insns(const void *block);
void *qemu_plugin_tb_get_insn(const void *block, size_t index);
instruction_data_function qemu_plugin_insn_data;
size_t qemu_plugin_insn_size(const void *insn);
uint64_t qemu_plugin_insn_vaddr(const void *insn);
void *qemu_plugin_insn_haddr(const void *insn);
unsigned qemu_plugin_mem_size_shift(uint32_t access);

/* This weak symbol is NULL before plugin API version 4. */
__attribute__((weak)) bool qemu_plugin_read_memory_vaddr(uint64_t address, GByteArray *data, size_t size);

/* These exported QEMU internals replace qemu_plugin_read_memory_vaddr() before plugin API version 4. */
__attribute__((weak)) void *qemu_get_cpu(int index);
__attribute__((weak)) int cpu_memory_rw_debug(void *cpu, uint64_t address, void *data, size_t size,
					      bool write);
