// A function with a stack of its own, which runs only while its caller waits for it. It is a
// thread, so that sanitizers, debuggers and thread-local variables see nothing unusual.

#ifndef MPRUD_SIM_APP_COROUTINE_H_
#define MPRUD_SIM_APP_COROUTINE_H_

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

namespace mprud::sim {

class Coroutine {
 public:
  // `body` begins at the first Resume().
  explicit Coroutine(std::function<void()> body)
      : thread_([baton = baton_, body = std::move(body)] {
          baton->Await(Holder::kBody);
          body();
          baton->Pass(Holder::kNobody);
        }) {}

  // A body that has not finished never goes on.
  ~Coroutine() { finished() ? thread_.join() : thread_.detach(); }

  Coroutine(const Coroutine&) = delete;
  Coroutine& operator=(const Coroutine&) = delete;

  bool finished() const { return baton_->holder == Holder::kNobody; }

  // Returns when the body has called Yield(), or finished.
  void Resume() {
    baton_->Pass(Holder::kBody);
    std::unique_lock lock(baton_->mutex);
    baton_->passed.wait(lock, [this] { return baton_->holder != Holder::kBody; });
  }

  void Yield() {
    Baton& baton = *baton_;  // The thread's own share outlasts this object.
    baton.Pass(Holder::kCaller);
    baton.Await(Holder::kBody);
  }

 private:
  enum class Holder : uint8_t { kCaller, kBody, kNobody };

  struct Baton {
    void Pass(Holder next) {
      std::unique_lock lock(mutex);
      holder = next;
      lock.unlock();
      passed.notify_all();
    }
    void Await(Holder self) {
      std::unique_lock lock(mutex);
      passed.wait(lock, [&] { return holder == self; });
    }

    std::mutex mutex;
    std::condition_variable passed;
    Holder holder = Holder::kCaller;
  };

  std::shared_ptr<Baton> baton_ = std::make_shared<Baton>();
  std::thread thread_;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_APP_COROUTINE_H_
