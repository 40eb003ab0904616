/* Without versions, so that each stands in for whichever version a program asks for. */
{
  global: ibv_*; _ibv_*; rdma_*; rsocket; dlopen; dlvsym; uct_ib_device_is_accessible;
  local: *;
};
