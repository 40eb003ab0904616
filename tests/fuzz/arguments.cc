// What a caller hands over: the values of `mprud`'s flags, one a line, and the addresses that a
// program gives the libfabric provider.

#include <rdma/fabric.h>

#include <cstdint>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "frontends/libfabric/address_format.h"
#include "tests/fuzz/input.h"
#include "tools/program/flags.h"

namespace mprud::fuzz {
namespace {

// The first byte of a line chooses its flag.
void ReadFlags(Input& input) {
  tool::Arguments arguments;
  std::vector<tool::Flag> flags = tool::SharedFlags(arguments);
  for (const auto& more : {tool::PerfFlags(arguments, input.Flag()), tool::CopyFlags(arguments)}) {
    flags.insert(flags.end(), more.begin(), more.end());
  }
  std::istringstream lines(std::string(input.Take(SIZE_MAX)));
  for (std::string line; std::getline(lines, line);) {
    if (line.empty()) continue;
    const Status status = flags[static_cast<uint8_t>(line[0]) % flags.size()].take(line.substr(1));
    if (!status.ok()) return RequirePlain(status.error().message);
  }
  const uint32_t paths = arguments.given.paths.value_or(1);
  Require(paths >= 1 && paths <= library::kMaxPaths && arguments.plan.tx_depth > 0 &&
              arguments.size.value_or(0) <= tool::PerfPlan::kMaxSize,
          "a value is out of range");
}

void ReadFabricAddress(Input& input) {
  const fabric::AddressFormat format(
      input.OneOf<uint32_t>({FI_FORMAT_UNSPEC, FI_SOCKADDR_IN, FI_SOCKADDR_IN6}));
  std::vector<char> given(format.size());
  input.Take(given.size()).copy(given.data(), given.size());
  std::vector<char> written(format.size());
  size_t length = written.size();
  if (const auto source = format.ReadSource(given.data(), given.size())) {
    Require(format.Write(*source, written.data(), &length) == 0, "a source does not fit");
    const auto again = format.ReadSource(written.data(), length);
    Require(
        again && again->port == source->port && std::string_view(again->address) == source->address,
        "it reads back as another source");
  }
  const std::optional<fabric::Name> name = format.ReadName(given.data());
  if (!name) return;
  RequirePlain(name->Describe());
  Require(format.Write(*name, written.data(), &length) == 0, "a name does not fit");
  Require(format.ReadName(written.data()) == name, "it reads back as another name",
          name->Describe());
}

}  // namespace

bool Try(std::string_view bytes) {
  Input input(bytes);
  input.OneOf({ReadFlags, ReadFabricAddress})(input);
  return true;
}

}  // namespace mprud::fuzz
