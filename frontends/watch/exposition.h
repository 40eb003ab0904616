// Prometheus's text format.

#ifndef MPRUD_FRONTENDS_WATCH_EXPOSITION_H_
#define MPRUD_FRONTENDS_WATCH_EXPOSITION_H_

#include <map>
#include <string>
#include <string_view>

namespace mprud::watch {

// Such as name="value".
std::string Label(std::string_view name, std::string_view value);

// Samples in any order. The format wants those of one name together.
class Exposition {
 public:
  // A name that ends in _total is a counter's, and any other a gauge's.
  void Add(std::string_view name, std::string_view help, std::string_view labels,
           std::string_view value);

  std::string Format() const;

 private:
  std::map<std::string, std::string, std::less<>> families_;
};

}  // namespace mprud::watch

#endif  // MPRUD_FRONTENDS_WATCH_EXPOSITION_H_
