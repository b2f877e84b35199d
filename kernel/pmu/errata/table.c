/* This file assembles the errata table from the rows in the .def files, and defines their notation. */
#include "lib/bound.h"
#include "pmu/errata.h"

/* clang-format off */
#define STEPPING(n)			    (1 << (n))
#define MODELS(name, first, last)	    { .core = CORE_##name, .first_model = (first), .last_model = (last) }
#define MODEL(name, model)		    MODELS(name, model, model)
#define STEPPINGS(name, model, mask)	    { .core = CORE_##name, .first_model = (model), .last_model = (model), \
					      .steppings = (mask) }
#define UNTIL_MICROCODE(name, model, stepping, revision) \
	{ .core = CORE_##name, .first_model = (model), .last_model = (model), .steppings = STEPPING(stepping), \
	  .fixed_in_microcode = (revision) }

#define CPUS(...)	 ((const struct cpu_match[]){ __VA_ARGS__, { 0 } })
#define LISTING(id, ...) { id, CPUS(__VA_ARGS__) }
#define LISTINGS(...)	 ((const struct erratum_listing[]){ __VA_ARGS__, { 0 } })

#define EVENT(code, umask) { code, umask, false }
#define CODE(code)	   { code, 0, true }
#define EVENTS(...)	   ((const struct erratum_event[]){ __VA_ARGS__, { 0 } })

/* These are the CPUs of each of Intel's specification updates, by the prefix of its ids. */
static const struct cpu_match aaj_cpus[] = {
	STEPPINGS(NEHALEM, 0x1a, BITS(5, 4)), { 0 } };
static const struct cpu_match aat_cpus[] = {
	STEPPINGS(WESTMERE, 0x25, STEPPING(2) | STEPPING(5)), { 0 } };
static const struct cpu_match bj_cpus[] = {
	STEPPINGS(SANDY_BRIDGE, 0x2a, STEPPING(7)), { 0 } };
static const struct cpu_match bv_cpus[] = {
	STEPPINGS(IVY_BRIDGE, 0x3a, STEPPING(9)), { 0 } };
static const struct cpu_match hsd_cpus[] = {
	STEPPINGS(HASWELL, 0x3c, STEPPING(3)), STEPPINGS(HASWELL, 0x46, STEPPING(1)), { 0 } };
static const struct cpu_match hsm_cpus[] = {
	STEPPINGS(HASWELL, 0x3c, STEPPING(3)), STEPPINGS(HASWELL, 0x45, STEPPING(1)),
	STEPPINGS(HASWELL, 0x46, STEPPING(1)), { 0 } };
static const struct cpu_match bdd_cpus[] = {
	STEPPINGS(BROADWELL, 0x47, STEPPING(1)), { 0 } };
static const struct cpu_match bdm_cpus[] = {
	STEPPINGS(BROADWELL, 0x3d, STEPPING(4)), { 0 } };
static const struct cpu_match skl_cpus[] = {
	STEPPINGS(SKYLAKE, 0x4e, STEPPING(3)), STEPPINGS(SKYLAKE, 0x5e, STEPPING(3)), { 0 } };
static const struct cpu_match kbl_cpus[] = {
	STEPPINGS(SKYLAKE, 0x8e, BITS(10, 9)), STEPPINGS(SKYLAKE, 0x9e, STEPPING(9)), { 0 } };
static const struct cpu_match cfl_cpus[] = {
	STEPPINGS(SKYLAKE, 0x8e, STEPPING(10)), STEPPINGS(SKYLAKE, 0x9e, BITS(13, 10)), { 0 } };
static const struct cpu_match cml_cpus[] = {
	STEPPINGS(SKYLAKE, 0x8e, STEPPING(12)), STEPPINGS(SKYLAKE, 0xa5, BITS(3, 2) | STEPPING(5)),
	STEPPINGS(SKYLAKE, 0xa6, BITS(1, 0)), { 0 } };
static const struct cpu_match adl_cpus[] = {
	MODEL(GOLDEN_COVE, 0x97), MODEL(GOLDEN_COVE, 0x9a), MODEL(GRACEMONT, 0x97), MODEL(GRACEMONT, 0x9a), { 0 } };
static const struct cpu_match rpl_cpus[] = {
	MODEL(GOLDEN_COVE, 0xb7), MODEL(GOLDEN_COVE, 0xba), MODEL(GOLDEN_COVE, 0xbf),
	MODEL(GRACEMONT, 0xb7), MODEL(GRACEMONT, 0xba), MODEL(GRACEMONT, 0xbf), { 0 } };
static const struct cpu_match mtl_cpus[] = {
	MODEL(REDWOOD_COVE, 0xaa), MODEL(CRESTMONT, 0xaa), { 0 } };
static const struct cpu_match arl_cpus[] = {
	MODELS(LION_COVE, 0xc5, 0xc6), MODELS(SKYMONT, 0xc5, 0xc6), MODEL(CRESTMONT, 0xc5), { 0 } };

/* These are the CPUs of AMD's revision guides for the Zen cores. */
static const struct cpu_match zen_guide_cpus[] = {
	STEPPINGS(ZEN1, 0x01, BITS(2, 1)), STEPPINGS(ZEN1, 0x08, STEPPING(2)), STEPPINGS(ZEN2, 0x31, STEPPING(0)),
	STEPPINGS(ZEN3, 0x01, STEPPING(1)), { 0 } };

/* These are the CPUs of AMD's revision guides for families 10h and 15h. */
static const struct cpu_match older_guide_cpus[] = {
	MODELS(K10, 0x02, 0x0a), MODELS(BULLDOZER, 0x01, 0x02), MODEL(BULLDOZER, 0x10), MODEL(BULLDOZER, 0x30),
	MODEL(BULLDOZER, 0x70), { 0 } };

const struct cpu_match *const documented_cpus[] = {
	aaj_cpus, aat_cpus, bj_cpus, bv_cpus, hsd_cpus, hsm_cpus, bdd_cpus, bdm_cpus, skl_cpus, kbl_cpus, cfl_cpus,
	cml_cpus, adl_cpus, rpl_cpus, mtl_cpus, arl_cpus, zen_guide_cpus, older_guide_cpus, NULL };

/* The update for the 8th and 9th generations has bare numbers, so the prefix CFL is not Intel's. */
#define AAJ(number) { "AAJ" #number, aaj_cpus }
#define AAT(number) { "AAT" #number, aat_cpus }
#define BJ(number) { "BJ" #number, bj_cpus }
#define BK(number) { "BK" #number, bj_cpus }
#define BV(number) { "BV" #number, bv_cpus }
#define BU(number) { "BU" #number, bv_cpus }
#define HSD(number) { "HSD" #number, hsd_cpus }
#define HSM(number) { "HSM" #number, hsm_cpus }
#define BDD(number) { "BDD" #number, bdd_cpus }
#define BDM(number) { "BDM" #number, bdm_cpus }
#define SKL(number) { "SKL" #number, skl_cpus }
#define KBL(number) { "KBL" #number, kbl_cpus }
#define CFL(number) { "CFL" #number, cfl_cpus }
#define CML(number) { "CML" #number, cml_cpus }
#define ADL(number) { "ADL" #number, adl_cpus }
#define RPL(number) { "RPL" #number, rpl_cpus }
#define MTL(number) { "MTL" #number, mtl_cpus }
#define ARL(number) { "ARL" #number, arl_cpus }

#define UPPER_COUNTERS BITS(7, 4)

/* These are the events of erratum 1291. Far transfers are not among them. */
#define RETIRE_EVENTS \
	CODE(0x0c0), CODE(0x0c1), CODE(0x0c2), CODE(0x0c3), CODE(0x0c4), CODE(0x0c5), CODE(0x0c8), CODE(0x0c9), \
	CODE(0x0ca), CODE(0x0d1), CODE(0x1c7), CODE(0x1d0)

#define RETIRE_MAX_EXCESS 1024
ESTIMATED_BOUND(erratum_retire_excess, NO_GROSS_LIMIT,
		"At most 1,024 events in a window for AMD's retire overcounts: four times the 256 ops of Zen 3's "
		"retire queue, which one flush can count twice");

#define INSTRUCTIONS_MAX_PERCENT 1
ESTIMATED_BOUND(erratum_instructions, NO_GROSS_LIMIT,
		"Within 1% for Intel's errata of retired instructions: Intel documents no size, and published "
		"measurements vary by far less");

const struct erratum errata[ERRATUM_COUNT] = {
#include "pmu/errata/amd_ibs.def"
#include "pmu/errata/amd_counters.def"
#include "pmu/errata/intel_counters.def"
#include "pmu/errata/intel_pebs.def"
#include "pmu/errata/intel_lbr.def"
#include "pmu/errata/intel_events.def"
};
/* clang-format on */
