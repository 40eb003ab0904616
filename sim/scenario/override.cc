#include "sim/scenario/override.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "core/base/result.h"
#include "core/text/quantity.h"
#include "core/text/text.h"

namespace mprud::sim {
namespace {

using Kind = DocumentNode::Kind;

// "workload[0].size" gives "workload", "0" and "size".
std::vector<std::string> SplitKey(std::string_view key) {
  std::vector<std::string> steps(1);
  for (const char letter : Fold(key)) {
    if (letter == '.' || letter == '[') {
      steps.emplace_back();
    } else if (letter != ']') {
      steps.back() += letter;
    }
  }
  return steps;
}

// A bare expectation stands for both bounds, so setting one of them keeps the other.
void SpellOutBounds(DocumentNode& expectation) {
  DocumentNode bound = expectation;
  expectation.kind = Kind::kMap;
  for (const char* key : {"min", "max"}) {
    bound.key = bound.written_key = key;
    expectation.children.push_back(bound);
  }
}

// The child of `parent` that `step` names, made if it is missing.
Result<DocumentNode*> Descend(DocumentNode& parent, const std::string& step, Origin origin) {
  const Result<uint64_t> index = ParseCount(step);
  std::vector<DocumentNode>& children = parent.children;
  if (parent.absent()) parent.kind = index.ok() ? Kind::kList : Kind::kMap;
  const auto refuse = [&parent](std::string_view cause) {
    return Error{Code::kInvalidArgument,
                 fmt::format("{} {}", parent.key.empty() ? "the entry" : parent.key, cause)};
  };

  if (parent.kind == Kind::kScalar) {
    return refuse(fmt::format("is a single value with no part {}; set it whole", Quote(step)));
  }
  if (parent.kind == Kind::kMap) {
    const auto child = std::ranges::find(children, step, &DocumentNode::key);
    if (child != children.end()) return &*child;
    return &children.emplace_back(DocumentNode{.origin = origin, .written_key = step, .key = step});
  }
  if (!index.ok()) {
    return refuse(fmt::format("is a list; say which entry, like {}.0.{}", parent.key, step));
  }
  if (*index > children.size()) {
    return refuse(fmt::format("has no entry {}; entries count from 0, and {} adds a new one",
                              *index, children.size()));
  }
  if (*index == children.size()) children.push_back({.origin = origin});
  return &children[*index];
}

}  // namespace

bool Replaces(std::string_view key, std::string_view earlier) {
  const std::vector<std::string> steps = SplitKey(key);
  return std::ranges::mismatch(steps, SplitKey(earlier.substr(0, earlier.find('=')))).in1 ==
         steps.end();
}

void ApplyOverride(std::string_view assignment, uint32_t override_number, DocumentNode& root,
                   Diagnostics& diagnostics) {
  const Origin origin{.override_number = override_number};
  const size_t equals = assignment.find('=');
  const std::vector<std::string> steps = SplitKey(assignment.substr(0, equals));
  if (equals == std::string_view::npos || steps.size() > kMaxDocumentDepth ||
      std::ranges::any_of(steps, &std::string::empty)) {
    diagnostics.Fail(origin, "expected KEY=VALUE, like transport.placement=reverse");
    return;
  }
  DocumentNode value = ParseDocument(assignment.substr(equals + 1), override_number, diagnostics);
  if (value.kind == Kind::kBlank) {
    diagnostics.Fail(origin,
                     "the value is missing; write one after the =, or null for the default");
    return;
  }

  DocumentNode* target = &root;
  for (size_t i = 0; i < steps.size(); ++i) {
    if (i == 2 && steps[0] == "expect" && target->kind == Kind::kScalar) SpellOutBounds(*target);
    const Result<DocumentNode*> child = Descend(*target, steps[i], origin);
    if (!child.ok()) {
      diagnostics.Fail(origin, child.error().message);
      return;
    }
    target = *child;
  }
  target->kind = value.kind;
  target->origin = origin;
  target->text = std::move(value.text);
  target->children = std::move(value.children);
}

}  // namespace mprud::sim
