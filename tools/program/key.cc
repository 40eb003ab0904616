#include "tools/program/key.h"

#include "tools/setup/secrets.h"

namespace mprud::tool {

Result<std::optional<std::string>> ReadKey() { return setup::ReadUsersKey(); }

}  // namespace mprud::tool
