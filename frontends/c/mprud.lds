/* A released node never changes. Later functions go in a new one. */
MPRUD_1.0 {
  global:
    mprud_abort;
    mprud_accept;
    mprud_cancel;
    mprud_connect;
    mprud_counter;
    mprud_disconnect;
    mprud_endpoint_address;
    mprud_endpoint_close;
    mprud_endpoint_open;
    mprud_last_error;
    mprud_listen;
    mprud_poll;
    mprud_post;
    mprud_queue_close;
    mprud_queue_descriptor;
    mprud_queue_destroy;
    mprud_queue_open;
    mprud_region_deregister;
    mprud_region_destroy;
    mprud_region_key;
    mprud_region_register;
    mprud_reject;
    mprud_strerror;
    mprud_version;
  local:
    *;
};
MPRUD_1.1 {
  global:
    mprud_address_pack;
    mprud_address_unpack;
    mprud_append_counters;
    mprud_counter_name;
    mprud_endpoint_is_inherited;
    mprud_gpu_copy;
    mprud_gpu_count;
    mprud_list_devices;
    mprud_paths;
    mprud_peer_address;
    mprud_queue_wake;
    mprud_region_expose;
    mprud_region_is_staged;
    mprud_set_flags;
    mprud_set_traffic_class;
} MPRUD_1.0;

MPRUD_1.2 {
  global:
    mprud_explain;
} MPRUD_1.1;
