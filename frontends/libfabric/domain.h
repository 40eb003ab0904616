// A domain is one MPRUD endpoint, which its libfabric endpoints and memory regions share. One lock
// guards it and everything opened from it.
//
// In a forked child, closing any of them succeeds and touches nothing, and other calls fail.

#ifndef MPRUD_FRONTENDS_LIBFABRIC_DOMAIN_H_
#define MPRUD_FRONTENDS_LIBFABRIC_DOMAIN_H_

#include <rdma/fi_domain.h>

#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "frontends/libfabric/address_format.h"
#include "frontends/libfabric/batcher.h"
#include "frontends/libfabric/name.h"
#include "frontends/libfabric/object.h"
#include "frontends/libfabric/region_table.h"
#include "frontends/libfabric/stand_in.h"
#include "frontends/libfabric/transport.h"

namespace mprud::fabric {

inline constexpr char kPeerTimeoutParameter[] = "peer_timeout_ms";

class Domain : public fid_domain {
 public:
  using Handle = fid_domain;

  static int Open(fid_fabric* fabric, fi_info* info, fid_domain** domain, void* context);

  template <typename Call>
  auto Locked(const Call& call) noexcept -> decltype(call()) {
    if (is_inherited()) return RefuseChild();
    const std::lock_guard lock(mutex_);
    return Guarded(call);
  }

  // Whether anything happened.
  bool Progress(Program program) {
    batcher_.EndSeries();
    return TakeTurn(program);
  }

  // Starts what was posted, now or with what the program is likely to post next.
  void OnTransmit(fi_addr_t to, size_t bytes);

  // From within Locked(). Other threads may use the domain meanwhile.
  void Nap(std::chrono::microseconds time);

  Peer Intern(const Name& name);

  Transport& transport() { return transport_; }
  RegionTable& regions() { return regions_; }
  const AddressFormat& format() const { return format_; }
  uint32_t api_version() const { return api_version_; }
  bool is_inherited() const { return mprud_endpoint_is_inherited(transport_.endpoint()) != 0; }

 private:
  friend class Child;

  Domain(const fid_fabric& fabric, const fi_info& info, void* context);

  int Start(const fi_info& info);
  bool TakeTurn(Program program);
  int RefuseChild();
  static int Close(fid_t handle);

  uint32_t api_version_;
  AddressFormat format_;
  Once used_in_child_;
  std::mutex mutex_;
  size_t children_ = 0;
  std::map<Name, std::weak_ptr<const Name>> names_;
  Transport transport_;
  RegionTable regions_;
  Batcher batcher_;
  std::optional<StandIn> stand_in_;
};

// What is opened from a domain. The domain cannot be closed before it, nor it before the
// endpoints that are bound to it.
class Child {
 public:
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  Domain& domain() const { return domain_; }

  void Bind() { ++bindings_; }
  void Unbind() { --bindings_; }

  // Zero if it may now be deleted.
  int PrepareToClose() const { return bindings_ == 0 ? 0 : -FI_EBUSY; }

 protected:
  explicit Child(Domain& domain) : domain_(domain) { ++domain_.children_; }
  ~Child() { --domain_.children_; }

 private:
  Domain& domain_;
  size_t bindings_ = 0;
};

template <typename Object>
int CloseChild(fid_t handle) {
  auto& object = ObjectOf<Object>(handle);
  if (object.domain().is_inherited()) return 0;
  return object.domain().Locked([&] {
    const int error = object.PrepareToClose();
    if (error == 0) delete &object;
    return error;
  });
}

}  // namespace mprud::fabric

#endif  // MPRUD_FRONTENDS_LIBFABRIC_DOMAIN_H_
