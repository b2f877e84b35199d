/*
 * Calls functions in ring 3. They can execute and read section .workload, use a 16 KiB stack and the memory
 * that paging_map_alias() mapped with PAGE_USER, and execute RDPMC, RDTSC, SSE and AVX instructions. In NASM
 * the section is `section .workload progbits alloc exec nowrite`.
 */
#pragma once

#include "cpu/trap.h"

/*
 * Returns function(a, b, c, d), which may clobber every register but RSP. The entry and exit paths have no
 * conditional branches and always execute the same instructions: IRETQ, then CALL and INT in ring 3.
 * Interrupts stay disabled. An exception unwinds to the enclosing trap_catch().
 */
u64 user_call(u64 a, u64 b, u64 c, u64 d, const void *function);

/* Works like user_call(), but after `timeout_us` the enclosing trap_catch() returns with VECTOR_TIMER. */
u64 user_call_with_timeout(u64 a, u64 b, u64 c, u64 d, const void *function, u64 timeout_us);
