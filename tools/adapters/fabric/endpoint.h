// A reliable-datagram endpoint: what it is bound to, and which of its parts each call and each
// event goes to.

#ifndef MPRUD_TOOLS_ADAPTERS_FABRIC_ENDPOINT_H_
#define MPRUD_TOOLS_ADAPTERS_FABRIC_ENDPOINT_H_

#include <rdma/fi_endpoint.h>

#include <chrono>
#include <cstdint>
#include <span>

#include "tools/adapters/fabric/address_vector.h"
#include "tools/adapters/fabric/completion_queue.h"
#include "tools/adapters/fabric/domain.h"
#include "tools/adapters/fabric/links.h"
#include "tools/adapters/fabric/receiver.h"
#include "tools/adapters/fabric/request.h"
#include "tools/adapters/fabric/sender.h"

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

  // Delivers what was sent and says goodbye, unless a peer stays silent for the peer timeout.
  // Afterwards no buffer of the program's is touched. It lets go of the domain's lock as it waits.
  int PrepareToClose();

 private:
  struct Side {
    CompletionQueue* queue = nullptr;
    uint64_t default_flags = 0;
    bool is_selective = false;
  };

  Endpoint(Domain& domain, const fi_info& info, void* context);

  int BindTo(fid_t other, uint64_t flags);
  int BindQueue(CompletionQueue& queue, uint64_t flags);
  int Control(int command, void* argument);
  int Enable();
  int StartReceive(const Request& request);
  int StartTransmit(const Request& request);

  template <typename Test>
  void ProgressUntil(const Test& is_done, std::chrono::steady_clock::time_point deadline);

  void OnAccepted(mprud_connection connection, const Name& from) override;
  void OnMessage(mprud_connection connection, std::span<const std::byte> message) override;
  void OnNotified(const mprud_event& event) override;
  void OnDone(Job& job, int status) override;
  void OnClosed(mprud_connection connection, int status) override;
  void OnStopped(int status) override;
  bool Obey(Link& link, const Header& header, std::span<const std::byte> body);

  uint64_t caps_;
  Name name_;
  Side transmit_;
  Side receive_;
  AddressVector* addresses_ = nullptr;
  bool is_enabled_ = false;
  bool is_closing_ = false;
  Links links_;
  Sender sender_;
  Receiver receiver_;
};

}  // namespace mprud::fabric

#endif  // MPRUD_TOOLS_ADAPTERS_FABRIC_ENDPOINT_H_
