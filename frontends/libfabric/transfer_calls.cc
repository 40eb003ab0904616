#include "frontends/libfabric/transfer_calls.h"

#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

#include "frontends/libfabric/atomic_calls.h"
#include "frontends/libfabric/collective_calls.h"
#include "frontends/libfabric/endpoint.h"

namespace mprud::fabric {
namespace {

using Form = Endpoint::Form;

constexpr uint64_t kSend = FI_MSG | FI_SEND;
constexpr uint64_t kReceive = FI_MSG | FI_RECV;
constexpr uint64_t kTaggedSend = FI_TAGGED | FI_SEND;
constexpr uint64_t kTaggedReceive = FI_TAGGED | FI_RECV;
constexpr uint64_t kWrite = FI_RMA | FI_WRITE;
constexpr uint64_t kRead = FI_RMA | FI_READ;

// The arguments that most calls have, and then the others by name.
class Call {
 public:
  Call(uint64_t kind, const void* data, size_t length, void* descriptor, fi_addr_t address,
       void* context)
      : request_{kind, {const_cast<void*>(data), length, descriptor}, address, context} {}

  Call(uint64_t kind, const iovec* parts, void** descriptors, size_t count, fi_addr_t address,
       void* context)
      : request_{kind, {}, address, context}, is_valid_(count <= 1) {
    if (count != 1) return;
    request_.buffer = {parts->iov_base, parts->iov_len,
                       descriptors != nullptr ? *descriptors : nullptr};
  }

  template <typename Description>
  Call(uint64_t kind, const Description& message, uint64_t flags)
      : Call(kind, message.msg_iov, message.desc, message.iov_count, message.addr,
             message.context) {
    form_ = Form::kMessage;
    request_.flags = flags;
    request_.data = message.data;
  }

  static Call Inject(uint64_t kind, const void* data, size_t length, fi_addr_t address) {
    Call call(kind, data, length, nullptr, address, nullptr);
    call.form_ = Form::kInject;
    call.request_.flags = FI_INJECT;
    return call;
  }

  Call& Data(uint64_t data) {
    request_.flags |= FI_REMOTE_CQ_DATA;
    request_.data = data;
    return *this;
  }

  Call& Tag(uint64_t tag, uint64_t ignore = 0) {
    request_.tag = tag;
    request_.ignore = ignore;
    return *this;
  }

  Call& At(uint64_t address, uint64_t key) {
    request_.remote_address = address;
    request_.key = key;
    return *this;
  }

  Call& At(const fi_msg_rma& message) {
    is_valid_ &= message.rma_iov_count == 1 && message.rma_iov->len >= request_.buffer.length;
    return is_valid_ ? At(message.rma_iov->addr, message.rma_iov->key) : *this;
  }

  ssize_t On(fid_ep* endpoint) const {
    return is_valid_ ? static_cast<Endpoint*>(endpoint)->Start(form_, request_) : -FI_EINVAL;
  }

 private:
  Request request_;
  Form form_ = Form::kPlain;
  bool is_valid_ = true;
};

// The tables give the parameters their types.
// clang-format off
fi_ops_msg message_calls = {
    .size = sizeof(fi_ops_msg),
    .recv = [](auto ep, auto buffer, auto length, auto descriptor, auto from, auto context) {
      return Call(kReceive, buffer, length, descriptor, from, context).On(ep);
    },
    .recvv = [](auto ep, auto parts, auto descriptors, auto count, auto from, auto context) {
      return Call(kReceive, parts, descriptors, count, from, context).On(ep);
    },
    .recvmsg = [](auto ep, auto message, auto flags) {
      return Call(kReceive, *message, flags).On(ep);
    },
    .send = [](auto ep, auto buffer, auto length, auto descriptor, auto to, auto context) {
      return Call(kSend, buffer, length, descriptor, to, context).On(ep);
    },
    .sendv = [](auto ep, auto parts, auto descriptors, auto count, auto to, auto context) {
      return Call(kSend, parts, descriptors, count, to, context).On(ep);
    },
    .sendmsg = [](auto ep, auto message, auto flags) {
      return Call(kSend, *message, flags).On(ep);
    },
    .inject = [](auto ep, auto buffer, auto length, auto to) {
      return Call::Inject(kSend, buffer, length, to).On(ep);
    },
    .senddata = [](auto ep, auto buffer, auto length, auto descriptor, auto data, auto to,
                   auto context) {
      return Call(kSend, buffer, length, descriptor, to, context).Data(data).On(ep);
    },
    .injectdata = [](auto ep, auto buffer, auto length, auto data, auto to) {
      return Call::Inject(kSend, buffer, length, to).Data(data).On(ep);
    }};

fi_ops_tagged tagged_calls = {
    .size = sizeof(fi_ops_tagged),
    .recv = [](auto ep, auto buffer, auto length, auto descriptor, auto from, auto tag,
               auto ignore, auto context) {
      return Call(kTaggedReceive, buffer, length, descriptor, from, context)
          .Tag(tag, ignore).On(ep);
    },
    .recvv = [](auto ep, auto parts, auto descriptors, auto count, auto from, auto tag,
                auto ignore, auto context) {
      return Call(kTaggedReceive, parts, descriptors, count, from, context).Tag(tag, ignore).On(ep);
    },
    .recvmsg = [](auto ep, auto message, auto flags) {
      return Call(kTaggedReceive, *message, flags).Tag(message->tag, message->ignore).On(ep);
    },
    .send = [](auto ep, auto buffer, auto length, auto descriptor, auto to, auto tag,
               auto context) {
      return Call(kTaggedSend, buffer, length, descriptor, to, context).Tag(tag).On(ep);
    },
    .sendv = [](auto ep, auto parts, auto descriptors, auto count, auto to, auto tag,
                auto context) {
      return Call(kTaggedSend, parts, descriptors, count, to, context).Tag(tag).On(ep);
    },
    .sendmsg = [](auto ep, auto message, auto flags) {
      return Call(kTaggedSend, *message, flags).Tag(message->tag).On(ep);
    },
    .inject = [](auto ep, auto buffer, auto length, auto to, auto tag) {
      return Call::Inject(kTaggedSend, buffer, length, to).Tag(tag).On(ep);
    },
    .senddata = [](auto ep, auto buffer, auto length, auto descriptor, auto data, auto to,
                   auto tag, auto context) {
      return Call(kTaggedSend, buffer, length, descriptor, to, context).Data(data).Tag(tag).On(ep);
    },
    .injectdata = [](auto ep, auto buffer, auto length, auto data, auto to, auto tag) {
      return Call::Inject(kTaggedSend, buffer, length, to).Data(data).Tag(tag).On(ep);
    }};

fi_ops_rma rma_calls = {
    .size = sizeof(fi_ops_rma),
    .read = [](auto ep, auto buffer, auto length, auto descriptor, auto from, auto address,
               auto key, auto context) {
      return Call(kRead, buffer, length, descriptor, from, context).At(address, key).On(ep);
    },
    .readv = [](auto ep, auto parts, auto descriptors, auto count, auto from, auto address,
                auto key, auto context) {
      return Call(kRead, parts, descriptors, count, from, context).At(address, key).On(ep);
    },
    .readmsg = [](auto ep, auto message, auto flags) {
      return Call(kRead, *message, flags).At(*message).On(ep);
    },
    .write = [](auto ep, auto buffer, auto length, auto descriptor, auto to, auto address,
                auto key, auto context) {
      return Call(kWrite, buffer, length, descriptor, to, context).At(address, key).On(ep);
    },
    .writev = [](auto ep, auto parts, auto descriptors, auto count, auto to, auto address,
                 auto key, auto context) {
      return Call(kWrite, parts, descriptors, count, to, context).At(address, key).On(ep);
    },
    .writemsg = [](auto ep, auto message, auto flags) {
      return Call(kWrite, *message, flags).At(*message).On(ep);
    },
    .inject = [](auto ep, auto buffer, auto length, auto to, auto address, auto key) {
      return Call::Inject(kWrite, buffer, length, to).At(address, key).On(ep);
    },
    .writedata = [](auto ep, auto buffer, auto length, auto descriptor, auto data, auto to,
                    auto address, auto key, auto context) {
      return Call(kWrite, buffer, length, descriptor, to, context)
          .Data(data).At(address, key).On(ep);
    },
    .injectdata = [](auto ep, auto buffer, auto length, auto data, auto to, auto address,
                     auto key) {
      return Call::Inject(kWrite, buffer, length, to).Data(data).At(address, key).On(ep);
    }};
// clang-format on

}  // namespace

fid_ep TransferCalls() {
  return {.msg = &message_calls,
          .rma = &rma_calls,
          .tagged = &tagged_calls,
          .atomic = AtomicCalls(),
          .collective = CollectiveCalls()};
}

}  // namespace mprud::fabric
