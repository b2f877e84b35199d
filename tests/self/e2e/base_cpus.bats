#!/usr/bin/env bats
# Tests the start-up of CPUs, memory and clocks under different firmware configurations.

load common
load base

@test "traps, ring 3, page permissions, NMIs and sleep work on every CPU of two sockets with SMT" {
	run_exerciser '' -smp 12,sockets=2,cores=3,threads=2 -cpu max,vendor=GenuineIntel
	expect_all_ok
	expect_log '^cpus: present=12 online=0-11$'
	expect_log '^cpu 11: apic=13 socket=1 core=2 thread=1$'
}

@test "the topology of an AMD CPU without leaf 0xB comes from the extended leaves" {
	run_exerciser tests=dispatch -smp 4,sockets=2,cores=2 -cpu max,cpuid-0xb=off
	expect_all_ok
	expect_log '^cpu 3: apic=3 socket=1 core=1 thread=0$'
}

@test "a CPU without NX, XSAVE or an always-running APIC timer is supported" {
	run_exerciser tests=-page_permissions,-aliases -smp 2 -cpu qemu64,nx=off
	expect_all_ok
}

@test "disabled entries of the MADT are not counted" {
	run_exerciser tests=dispatch -smp 2,maxcpus=8
	expect_log '^cpus: present=2 online=0-1$'
}

@test "1,504 CPUs are enumerated, and those whose ids alias in xAPIC mode stay offline" {
	run_with_quirks crowd '' -smp 4 -m 1400
	expect_all_ok
	expect_log '^cpu 1503: apic=3256 '
	expect_log '^warning: 1500 CPUs have APIC ids above 254, .* x2APIC'
	# In xAPIC mode, APIC id 258 aliases id 2.
	expect_log '^cpus: present=1504 online=0-1,3$'
}

@test "a CPU that hangs and one that crashes are marked offline, and the others continue" {
	run_exerciser tests=lose_cpus -smp 4
	expect_all_ok
}

@test "a CPU that touches the watchdog may run longer than the timeout" {
	run_exerciser tests=slow_cpus -smp 2
	expect_all_ok
}

@test "image, stack, heap and frame buffer may lie above 4 GiB" {
	run_with_quirks high+odd-display '' -smp 2 -machine max-ram-below-4g=128M -m 256 -vga std
	expect_all_ok
	expect_log 'image_above_4g=1 heap_above_4g=1'
	expect_log '^cpus: present=2 online=0-1$'
	expect_log '^band: pixel=281cc0 above_4g=1$'
}

@test "five-level paging stays on, for all CPUs" {
	run_with_quirks five-levels '' -smp 2
	expect_all_ok
	expect_log ' la57=1 '
	expect_log '^cpus: present=2 online=0-1$'
}

@test "without low memory only the boot CPU runs, with a warning" {
	run_with_quirks no-low-memory tests=dispatch -smp 2
	expect_all_ok
	expect_log '^cpus: present=2 online=0$'
	expect_log '^warning: no memory is free below 640 KiB'
}

@test "if boot services own low memory, the warning names firmware=exit, and with it all CPUs start" {
	run_with_quirks boot-services-low-memory tests=dispatch -smp 3
	expect_log '^cpus: present=3 online=0$'
	expect_log '^warning: no memory is free below 640 KiB.*; set firmware=exit'
	run_with_quirks boot-services-low-memory 'tests=dispatch firmware=exit' -smp 3
	expect_all_ok
	expect_log '^cpus: present=3 online=0-2$'
	refute_log '^warning'
}

@test "a CPU that discards the first SIPIs, as in SMM, still starts" {
	run_with_quirks delayed-init tests=dispatch -smp 2
	expect_all_ok
	expect_log '^cpus: present=2 online=0-1$'
}

@test "the APs, whose MTRRs QEMU clears at INIT, get the boot CPU's MTRRs" {
	run_exerciser tests=mtrrs -smp 3
	expect_all_ok
}

@test "insufficient memory gives a one-line error" {
	run_exerciser '' -smp 2,maxcpus=2 -m 56
	expect_log '^Bail out! pmutest cannot start: 2 CPUs need [0-9]+ MiB'
}

expect_quick_start() {
	expect_all_ok
	expect_log " time=$1 "
	(($(get_log_value '^clock:' started_us) < 1000000))
}

@test "without PIT and HPET the PM timer is the clock" {
	run_exerciser tests=sleeps,ring_3 -smp 2 -machine pit=off,hpet=off
	expect_quick_start pm-timer
}

@test "a 24-bit PM timer that the FADT declares as 32 bits wraps correctly" {
	run_with_quirks wrong-pm-timer-width tests=clock_wraparound -machine hpet=off
	expect_all_ok
	expect_log ' time=pm-timer '
}

@test "if the PM timer is also dead, the TSC is the clock" {
	run_with_quirks dead-pm-timer tests=sleeps,ring_3 -smp 2 -machine pit=off,hpet=off
	expect_quick_start tsc
}

@test "a PM timer that stops or runs too fast is not used" {
	run_with_quirks stopping-pm-timer 'tests=sleeps,ring_3 console=com1' -machine hpet=off \
		-chardev null,id=com2 -device isa-serial,chardev=com2,index=1
	expect_quick_start tsc
	run_with_quirks racing-pm-timer tests=sleeps,ring_3 -machine hpet=off
	expect_quick_start tsc
}

@test "invalid pointers in ACPI and SMBIOS do not stop the run or lose a CPU" {
	run_with_quirks wild-tables '' -smp 3
	expect_all_ok
	expect_log '^cpus: present=3 online=0-2$'
	expect_log '^warning: the ACPI MADT is absent or damaged'
	expect_log 'vendor="" product="" firmware=".*EDK II 0x'
}

@test "the vendor and product come from SMBIOS, and the serial number and UUID are not logged" {
	BOARD=q35 run_exerciser tests=draw -uuid 12345678-aaaa-bbbb-cccc-123456789abc \
		-smbios 'type=1,manufacturer=Maker "X",product=Box 1,serial=SERIAL99' -smbios type=0,vendor=Fw,version=2.1
	expect_log '^machine: vendor="Maker \\"X\\"" product="Box 1" firmware="Fw 2.1" '
	refute_log 'SERIAL99|12345678'
}

@test "the platform's NMI arrives through LINT1" {
	start_qemu -kernel "$EXERCISER" -append 'finish=poweroff tests=platform_nmi' -smp 2
	wait_for_lines 1 '^waiting for an NMI'
	send_monitor_command nmi
	wait_for_power_off
	expect_all_ok
}

@test "NMIs during firmware calls and during the switch of descriptor tables are harmless" {
	run_exerciser tests=firmware_nmis -smp 2
	expect_all_ok
}

@test "the firmware's watchdog is disabled" {
	run_with_quirks watchdog tests=draw
	expect_log 'watchdog off$'
}

@test "a kernel crash dumps the registers, and the machine still powers off" {
	run_exerciser tests=crash
	expect_log '^Bail out! the kernel crashed: exception=#UD error=0x0 cpl=0 rip=0x[0-9a-f]+ image_offset=.* r15='
}
