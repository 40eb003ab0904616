// Which core makes the driver's calls that post, and when they take effect. It keeps the rules of
// ibverbs::Poster.

#ifndef MPRUD_SIM_NIC_SIM_POSTER_H_
#define MPRUD_SIM_NIC_SIM_POSTER_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/base/units.h"

namespace mprud::sim {

struct NicState;

class SimPoster {
 public:
  enum class Kind : uint8_t { kSends, kReceives };

  // A queue pair.
  class Account {
   public:
    // The oldest so many of its requests that wait for a call take effect then.
    virtual void OnPosted(Kind kind, size_t requests, Time due) = 0;

   protected:
    ~Account() = default;

   private:
    friend class SimPoster;

    Time handed_until_ = kAtOnce;
  };

  explicit SimPoster(NicState& nic) : nic_(nic) {}

  void Add(Account& account, Kind kind, size_t requests);
  void Close();
  bool is_open() const { return !calls_.empty(); }

  // Its requests are gone.
  void Forget(const Account& account);

 private:
  struct Call {
    Account* account;
    Kind kind;
    size_t requests;
  };

  void Hand();
  bool HasHelp() const;
  bool HasPending(const Account& account) const;

  NicState& nic_;
  std::vector<Call> calls_;
  size_t gathered_ = 0;    // Requests.
  bool is_worth_ = false;  // Handing over.
  Time receives_handed_until_ = kAtOnce;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_NIC_SIM_POSTER_H_
