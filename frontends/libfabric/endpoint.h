// A reliable-datagram endpoint: what it is bound to, and which of its parts each call and each
// event goes to.

#ifndef MPRUD_FRONTENDS_LIBFABRIC_ENDPOINT_H_
#define MPRUD_FRONTENDS_LIBFABRIC_ENDPOINT_H_

#include <rdma/fi_endpoint.h>

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>

#include "frontends/libfabric/address_vector.h"
#include "frontends/libfabric/collectives.h"
#include "frontends/libfabric/completion_queue.h"
#include "frontends/libfabric/domain.h"
#include "frontends/libfabric/links.h"
#include "frontends/libfabric/receiver.h"
#include "frontends/libfabric/request.h"
#include "frontends/libfabric/sender.h"

namespace mprud::fabric {

class Endpoint final : public fid_ep, public Child, private Owner {
 public:
  using Handle = fid_ep;

  // Where a call's flags come from, beside the request's own.
  enum class Form : uint8_t {
    kPlain,    // The endpoint's defaults.
    kMessage,  // Nowhere.
    kInject,   // Nowhere, and success is never reported.
  };

  static int Open(fid_domain* domain, fi_info* info, fid_ep** endpoint, void* context);

  ssize_t Start(Form form, Request request);
  ssize_t Start(const Collective& call, std::initializer_list<void*> descriptors, uint64_t flags,
                void* context);

  // Delivers what the program counts as sent, gives the rest a little time, and says goodbye.
  // Afterwards no buffer of the program's is touched. It lets go of the domain's lock as it waits.
  int PrepareToClose();

 private:
  enum class Stage : uint8_t { kOpen, kDelivering, kParting };

  struct Side {
    uint64_t DefaultsFor(const Request& request) const {
      return (request.kind & FI_TAGGED) != 0 ? default_flags & ~FI_MULTI_RECV : default_flags;
    }

    CompletionQueue* queue = nullptr;
    uint64_t default_flags = 0;
    bool is_selective = false;
  };

  Endpoint(Domain& domain, const fi_info& info, void* context);

  int BindTo(fid_t other, uint64_t flags);
  int BindQueue(CompletionQueue& queue, uint64_t flags);
  int BindCounter(Counter& counter, uint64_t flags);
  int Join(const void* address, uint64_t flags, fid_mc** group, void* context);
  int Control(int command, void* argument);
  int Enable();
  int GetOption(int level, int name, void* value, size_t* length) const;
  int SetOption(int level, int name, const void* value, size_t length);
  int StartReceive(const Request& request);
  int StartTransmit(const Request& request);

  template <typename Test>
  void ProgressWhile(const Test& goes_on);

  bool Admits(const Name& from) override;
  uint32_t wishes() const override { return (caps_ & FI_RMA_EVENT) != 0 ? kWishAccesses : 0; }
  void OnAccepted(mprud_connection connection, const Greeting& greeting) override;
  void OnWishes(mprud_connection connection, uint32_t wishes) override;
  void OnMessage(mprud_connection connection, std::span<const std::byte> message) override;
  void OnNotified(const mprud_event& event) override;
  void OnDone(Job& job, int status) override;
  void OnClosed(const mprud_event& event) override;
  void OnStopped(int status) override;
  bool OnTurn() override;
  void OnTick(Program program) override;
  bool Obey(Link& link, std::span<const std::byte> message);
  bool OnAtomic(Link& link, const Header& header, std::span<const std::byte> body);
  void Expel(Link& link);

  uint64_t caps_;
  uint64_t mode_;
  size_t least_multi_receive_ = 64;
  Name name_;
  Side transmit_;
  Side receive_;
  AddressVector* addresses_ = nullptr;
  EventQueue* events_ = nullptr;
  Counters counters_;
  bool is_enabled_ = false;
  Stage stage_ = Stage::kOpen;
  Links links_;
  Sender sender_;
  Receiver receiver_;
  Collectives collectives_;
};

}  // namespace mprud::fabric

#endif  // MPRUD_FRONTENDS_LIBFABRIC_ENDPOINT_H_
