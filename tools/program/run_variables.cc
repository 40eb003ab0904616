#include "tools/program/run_variables.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <sstream>
#include <string>
#include <string_view>
#include <system_error>

#include "core/text/text.h"
#include "frontends/c/key.h"

namespace mprud::tool {
namespace {

using Variables = std::map<std::string, std::string>;

// To a list that the user may have begun.
void AddTo(const char* variable, char separator, const std::string& item) {
  const char* old = std::getenv(variable);
  const std::string list = old != nullptr && *old != '\0' ? old + (separator + item) : item;
  setenv(variable, list.c_str(), 1);
}

// These replace what is set already, since sites and containers choose a network for every job.
Variables Choices(const std::filesystem::path& libraries) {
  return {
      {"FI_PROVIDER_PATH", libraries},
      {"FI_PROVIDER", "mprud"},
      {"OMPI_MCA_pml", "cm"},
      {"OMPI_MCA_mtl", "ofi"},
      {"OMPI_MCA_mtl_ofi_provider_include", "mprud"},
      // Open MPI 4 has pt2pt, which Debian turns off. Version 5 fails if that is asked for by name.
      {"OMPI_MCA_osc", "^ucx"},
      // Version 5's one-sided calls need `ofi` here too.
      {"OMPI_MCA_btl", "^openib,uct,usnic"},
      {"MPIR_CVAR_CH4_NETMOD", "ofi"},
      {"NCCL_NET_PLUGIN", libraries / "libnccl-net-mprud.so"},
      // Without it, NCCL takes its own transports in silence if the plugin cannot start.
      {"NCCL_NET", "mprud"},
  };
}

bool IsLauncherOfOpenMpi4(const std::string& word) {
  const char* folders = std::getenv("PATH");
  std::istringstream list(folders != nullptr ? folders : "/usr/bin");
  for (std::string folder; std::getline(list, folder, ':');) {
    const std::filesystem::path path =
        word.find('/') == std::string::npos ? folder.append("/").append(word) : word;
    std::error_code error;
    const std::filesystem::path real = std::filesystem::canonical(path, error);
    if (!error) return real.filename() == "orterun";
  }
  return false;
}

// Addresses are each host's own, and a key must not cross the network in the clear.
bool IsForAllHosts(std::string_view name) {
  return name.starts_with("FI_MPRUD_") || name.starts_with("NCCL_MPRUD_") ||
         (name.starts_with("MPRUD_") && name != "MPRUD_ADDRESS" && name != "MPRUD_KEY");
}

void HaveOpenMpiPassOn(Variables variables) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::string_view name = text.substr(0, text.find('='));
    if (IsForAllHosts(name)) variables.emplace(name, "");
  }
  // Version 4 refuses the public mca_base_env_list beside `mpirun -x`.
  constexpr const char* kListOf4 = "OMPI_MCA_mca_base_env_list_internal";
  constexpr const char* kListOf5 = "PMIX_MCA_pmdl_ompi_include_envars";
  AddTo(kListOf5, ',', "OMPI_*");  // Its default.
  for (const auto& [name, value] : variables) {
    if (name.starts_with("OMPI_")) continue;
    AddTo(kListOf4, ';', name);
    AddTo(kListOf5, ',', name);
  }
}

Status CheckInstallation(const std::filesystem::path& prefix, bool verbs) {
  for (const char* file : {"lib/libmprud-fi.so", "lib/libmprud-verbs.so",
                           "lib/libnccl-net-mprud.so", "share/mprud/dat.conf"}) {
    if (std::error_code error; std::filesystem::exists(prefix / file, error)) continue;
    return Error{Code::kInvalidArgument,
                 fmt::format("there is no '{}'; `run` needs an installed MPRUD, as from "
                             "`tools/quickstart install PREFIX`",
                             (prefix / file).string())};
  }
  // They separate the entries of FI_PROVIDER_PATH and LD_PRELOAD.
  const size_t at = prefix.native().find_first_of(verbs ? ": " : ":");
  if (at == std::string::npos) return {};
  return Error{Code::kInvalidArgument,
               fmt::format("the adapter cannot be loaded from '{}', which has a '{}' in its name; "
                           "move the installation",
                           prefix.string(), prefix.native()[at])};
}

}  // namespace

Status SetAdapterVariables(const std::filesystem::path& prefix,
                           const std::vector<std::string>& command, bool verbs) {
  if (Status status = CheckInstallation(prefix, verbs); !status.ok()) return status;
  Variables variables = Choices(prefix / "lib");
  // It would not use that part, which sleeps for a second as it closes.
  if (std::ranges::any_of(command, IsLauncherOfOpenMpi4)) variables["OMPI_MCA_btl"] += ",ofi";
  if (verbs) {
    AddTo("LD_PRELOAD", ':', prefix / "lib/libmprud-verbs.so");
    variables["LD_PRELOAD"] = std::getenv("LD_PRELOAD");
    variables["DAT_OVERRIDE"] = prefix / "share/mprud/dat.conf";
    variables["UCX_TLS"] = "rc_v,self";
    variables["UCX_NET_DEVICES"] = "mprud0:1";
    variables["UCX_SOCKADDR_TLS_PRIORITY"] = "rdmacm";
  }
  // A rank that the key does not reach must not run without one.
  if (const library::KeySource key = library::KeySource::OfVariables();
      !Trim(key.text).empty() || !key.file.empty()) {
    variables["MPRUD_KEY_REQUIRED"] = "on";
  }
  for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
  // As under Open MPI, ranks of one host use MPRUD too.
  setenv("MPIR_CVAR_NOLOCAL", "1", /*replace=*/0);
  HaveOpenMpiPassOn(variables);
  return {};
}

}  // namespace mprud::tool
