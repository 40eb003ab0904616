#include "frontends/watch/exposition.h"

namespace mprud::watch {

std::string Label(std::string_view name, std::string_view value) {
  std::string label = std::string(name) + "=\"";
  for (const char letter : value) {
    if (letter == '\\' || letter == '"' || letter == '\n') label += '\\';
    label += letter == '\n' ? 'n' : letter;
  }
  return label + '"';
}

void Exposition::Add(std::string_view name, std::string_view help, std::string_view labels,
                     std::string_view value) {
  std::string& text = families_[std::string(name)];
  if (text.empty()) {
    text.append("# HELP ").append(name).append(" ").append(help).append("\n# TYPE ").append(name);
    text.append(name.ends_with("_total") ? " counter\n" : " gauge\n");
  }
  text.append(name).append("{").append(labels).append("} ").append(value).append("\n");
}

std::string Exposition::Format() const {
  std::string text;
  for (const auto& [name, family] : families_) text += family;
  return text;
}

}  // namespace mprud::watch
