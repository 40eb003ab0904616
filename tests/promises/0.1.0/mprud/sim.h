/* Runs an application's own code on a simulated network, with a scenario's faults. Link
 * libmprud_sim in place of libmprud: it has all of mprud.h too, and these functions.
 *
 * Processes run one at a time. Simulated time passes only inside the library's calls, so the same
 * code and scenario always give the same run. */

#ifndef MPRUD_SIM_APP_MPRUD_SIM_H_
#define MPRUD_SIM_APP_MPRUD_SIM_H_

/* NOLINTBEGIN(modernize-*,readability-identifier-naming): this is C. */

#include <mprud/mprud.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A host has one process, and that has one endpoint at a time. Its size never changes. */
typedef struct mprud_sim_process {
  const char* host; /* Such as "h0". */
  void (*main)(void* argument);
  void* argument;
} mprud_sim_process;

/* Starts the processes at time 0, in this order, and returns when they all have.
 *
 * `scenario` names a scenario file, or is its text if it has a line break. `overrides` is null, or
 * a list such as {"seed=7", NULL} of what `mprud-sim run --set` takes.
 *
 * A process is stopped by a `restart` fault, or at the scenario's limit: its polls and sleeps fail
 * from then on, and it must return. The limit gives MPRUD_ERR_TIMEOUT. */
mprud_status mprud_sim_run(const char* scenario, const char* const* overrides,
                           const mprud_sim_process* processes, size_t count);

/* In a process, the simulated time. Elsewhere, that at which this thread's latest run ended. */
uint64_t mprud_sim_now_ns(void);

/* Lets time pass for a process. An endpoint with MPRUD_ENGINE_THREAD works meanwhile. */
mprud_status mprud_sim_sleep_ns(uint64_t time_ns);

#ifdef __cplusplus
}
#endif

/* NOLINTEND(modernize-*,readability-identifier-naming) */

#endif /* MPRUD_SIM_APP_MPRUD_SIM_H_ */
