/* Citations for the `.source` of tests that run on both vendors' CPUs. */
#pragma once

#define SOURCE_COUNTERS "AMD APM vol. 2, 13.2; Intel SDM vol. 3, Architectural Performance Monitoring"
#define SOURCE_OVERFLOW "AMD APM vol. 2, 13.2 and 16.4; Intel SDM vol. 3, Generating an Interrupt on Overflow"
#define SOURCE_NMI	"AMD APM vol. 2, 8.2.3 and 16.5; Intel SDM vol. 3, Nonmaskable Interrupt"

/* Cites an event by its PPR code and by the name of an Intel architectural event. */
#define SOURCE_ARCH_EVENT(amd, intel) \
	"AMD PPR, " amd "; Intel SDM vol. 3, Pre-defined Architectural Performance Events, " intel

/* Cites an event by its PPR code and by its name in Intel's lists for recent P-cores. */
#define SOURCE_MODEL_EVENT(amd, intel) "AMD PPR, " amd "; Intel perfmon event lists, " intel
