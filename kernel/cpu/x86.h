/* Wraps individual x86 instructions, and defines the related architectural bits. */
#pragma once

#include "lib/bits.h"

#define CACHE_LINE 64

#define RFLAGS_CF    BIT(0)
#define RFLAGS_FIXED BIT(1)
#define RFLAGS_TF    BIT(8)
#define RFLAGS_IF    BIT(9)
#define RFLAGS_DF    BIT(10)

#define CR0_PE BIT(0)
#define CR0_MP BIT(1)
#define CR0_ET BIT(4)
#define CR0_NE BIT(5)
#define CR0_WP BIT(16)
#define CR0_PG BIT(31)

#define CR4_PAE	       BIT(5)
#define CR4_MCE	       BIT(6)
#define CR4_PCE	       BIT(8)
#define CR4_OSFXSR     BIT(9)
#define CR4_OSXMMEXCPT BIT(10)
#define CR4_LA57       BIT(12)
#define CR4_OSXSAVE    BIT(18)

struct cpuid {
	u32 eax, ebx, ecx, edx;
};

static inline struct cpuid cpuid_raw(u32 leaf, u32 subleaf)
{
	struct cpuid r;

	__asm__ volatile("cpuid"
			 : "=a"(r.eax), "=b"(r.ebx), "=c"(r.ecx), "=d"(r.edx)
			 : "a"(leaf), "c"(subleaf)
			 : "memory");
	return r;
}

/*
 * Returns zeros if `leaf` exceeds the maximum of its range, where Intel CPUs would return another leaf's
 * values.
 */
static inline struct cpuid cpuid(u32 leaf, u32 subleaf)
{
	if (leaf > cpuid_raw(leaf & BITS(31, 16), 0).eax)
		return (struct cpuid){ 0 };
	return cpuid_raw(leaf, subleaf);
}

static inline u64 rdmsr(u32 msr)
{
	u64 low, high;

	__asm__ volatile("rdmsr" : "=a"(low), "=d"(high) : "c"(msr) : "memory");
	return high << 32 | low;
}

static inline void wrmsr(u32 msr, u64 value)
{
	__asm__ volatile("wrmsr" : : "c"(msr), "a"((u32)value), "d"((u32)(value >> 32)) : "memory");
}

static inline u64 rdpmc(u32 counter)
{
	u64 low, high;

	__asm__ volatile("rdpmc" : "=a"(low), "=d"(high) : "c"(counter) : "memory");
	return high << 32 | low;
}

static inline u64 rdtsc(void)
{
	u64 low, high;

	__asm__ volatile("rdtsc" : "=a"(low), "=d"(high) : : "memory");
	return high << 32 | low;
}

static inline void cpu_relax(void)
{
	__asm__ volatile("pause" : : : "memory");
}

/*
 * Spins for at least `cycles` core cycles without accessing memory. IMUL has a latency of at least 3 cycles
 * on every core.
 */
static inline void spin_cycles(u64 cycles)
{
	enum { MULTIPLIES = 32 };
	u64 iterations = cycles / (3 * MULTIPLIES) + 1, product = 3;

	__asm__ volatile("1: .rept %c2; imul %1, %1; .endr; dec %0; jnz 1b"
			 : "+r"(iterations), "+r"(product)
			 : "i"(MULTIPLIES)
			 : "cc", "memory");
}

/* Prevents the compiler, but not the CPU, from reordering memory accesses across the call. */
static inline void barrier(void)
{
	__asm__ volatile("" : : : "memory");
}

static inline void lfence(void)
{
	__asm__ volatile("lfence" : : : "memory");
}

static inline void mfence(void)
{
	__asm__ volatile("mfence" : : : "memory");
}

static inline void clflush(const volatile void *address)
{
	__asm__ volatile("clflush (%0)" : : "r"(address) : "memory");
}

static inline void invlpg(const volatile void *address)
{
	__asm__ volatile("invlpg (%0)" : : "r"(address) : "memory");
}

#define DEFINE_PORT_ACCESS(suffix, type)                                                         \
	static inline type in##suffix(u16 port)                                                  \
	{                                                                                        \
		type value;                                                                      \
		__asm__ volatile("in" #suffix " %1, %0" : "=a"(value) : "Nd"(port) : "memory");  \
		return value;                                                                    \
	}                                                                                        \
	static inline void out##suffix(u16 port, type value)                                     \
	{                                                                                        \
		__asm__ volatile("out" #suffix " %0, %1" : : "a"(value), "Nd"(port) : "memory"); \
	}

DEFINE_PORT_ACCESS(b, u8)  /* inb(port), outb(port, value) */
DEFINE_PORT_ACCESS(l, u32) /* inl, outl */

#define DEFINE_CONTROL_REGISTER(name)                                           \
	static inline u64 read_##name(void)                                     \
	{                                                                       \
		u64 value;                                                      \
		__asm__ volatile("mov %%" #name ", %0" : "=r"(value));          \
		return value;                                                   \
	}                                                                       \
	static inline void write_##name(u64 value)                              \
	{                                                                       \
		__asm__ volatile("mov %0, %%" #name : : "r"(value) : "memory"); \
	}

DEFINE_CONTROL_REGISTER(cr0) /* read_cr0(), write_cr0(value) */
DEFINE_CONTROL_REGISTER(cr2)
DEFINE_CONTROL_REGISTER(cr3)
DEFINE_CONTROL_REGISTER(cr4)

/* The kernel maps no global pages, so reloading CR3 invalidates every TLB entry. */
static inline void flush_tlb(void)
{
	write_cr3(read_cr3());
}

static inline _Noreturn void halt_forever(void)
{
	for (;;)
		__asm__ volatile("cli; hlt");
}
