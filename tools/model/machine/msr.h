/* Dispatches the guest's RDMSR and WRMSR, which a unit handles, raise #GP, or fall through to QEMU. */
#pragma once

#include "model/unit.h"

enum access_result msr_read(struct cpu *cpu, u32 msr, u64 *value);
enum access_result msr_write(struct cpu *cpu, u32 msr, u64 value);
