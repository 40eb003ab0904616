{
  global:
    ncclNetPlugin_v*;
  local:
    *;
};
