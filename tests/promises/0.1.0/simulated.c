/* A user's test: every function of sim.h. */

#include <mprud/sim.h>
#include <stdio.h>

static void sleeper(void* woke_at) {
  mprud_endpoint* endpoint;
  if (mprud_endpoint_open(NULL, &endpoint) != MPRUD_OK) return;
  if (mprud_sim_sleep_ns(5000) == MPRUD_OK) *(uint64_t*)woke_at = mprud_sim_now_ns();
  mprud_endpoint_close(endpoint);
}

int main(void) {
  uint64_t woke_at[2] = {0, 0};
  const mprud_sim_process processes[] = {{"h0", sleeper, &woke_at[0]},
                                         {"h2", sleeper, &woke_at[1]}};
  const char* const overrides[] = {"fabric.leaves=3", NULL};
  if (mprud_sim_run("fabric: {spines: 2}\n", overrides, processes, 2) != MPRUD_OK) {
    fprintf(stderr, "%s\n", mprud_last_error());
  }
  return woke_at[0] == 5000 && woke_at[1] == 5000 ? 0 : 1;
}
