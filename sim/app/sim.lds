/* Follows the library's own script. A released node never changes. */
MPRUD_SIM_1.0 {
  global:
    mprud_sim_now_ns;
    mprud_sim_run;
    mprud_sim_sleep_ns;
};
