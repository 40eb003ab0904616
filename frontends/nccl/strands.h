// The connections behind one comm: one for each tag.
//
// NCCL lets several ranks send on one comm. Each uses its number as the tag, and they keep no order
// among them. With a connection each, every message meets its own receive and needs no sorting.
// The receiver sends a note of each tag that it meets. The first gets the connection that the comm
// was made with, and for each other the sender makes a new one.

#ifndef MPRUD_FRONTENDS_NCCL_STRANDS_H_
#define MPRUD_FRONTENDS_NCCL_STRANDS_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "frontends/nccl/switchboard.h"

namespace mprud::nccl {

class Strands {
 public:
  Strands(Switchboard& switchboard, v1::Connection first)
      : switchboard_(switchboard), first_(first) {}
  ~Strands();

  Strands(const Strands&) = delete;
  Strands& operator=(const Strands&) = delete;

  v1::Connection first() const { return first_; }

  // The sender's. Nothing until the receiver has met the tag.
  std::optional<v1::Connection> ToSend(int tag, const std::string& peer);

  // The receiver's, before each receive. False if there is no room yet.
  bool Meet(int tag);

  // For a tag that has been met. Nothing until the sender has called.
  std::optional<v1::Connection> ToReceive(int tag);

 private:
  struct Strand {
    uint64_t token = 0;  // Of the receiver's listener, while the connection is missing.
    v1::Connection connection = 0;
  };

  // No other will come after the first has ended. What is posted on that fails, as it should.
  std::optional<v1::Connection> FirstIfEnded();

  Switchboard& switchboard_;
  v1::Connection first_;
  bool listens_ = false;
  std::map<int, Strand> strands_;  // By tag.
};

}  // namespace mprud::nccl

#endif  // MPRUD_FRONTENDS_NCCL_STRANDS_H_
