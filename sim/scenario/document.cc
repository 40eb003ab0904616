#include "sim/scenario/document.h"

#include <fmt/core.h>
#include <yaml-cpp/anchor.h>
#include <yaml-cpp/emitterstyle.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/mark.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <optional>
#include <sstream>
#include <utility>

#include "core/text/encoding.h"
#include "core/text/text.h"
#include "sim/scenario/syntax_error.h"

namespace mprud::sim {
namespace {

using Kind = DocumentNode::Kind;

// Bounds the tree's memory, which aliases could otherwise multiply without end.
constexpr size_t kMaxTreeBytes = 64 << 20;

// The parser can yield empty documents for ever at a character that it cannot place.
constexpr int kMaxDocuments = 8;

size_t BytesOf(const DocumentNode& node) {
  size_t bytes = sizeof(node) + node.text.size() + node.key.size() + node.written_key.size();
  for (const DocumentNode& child : node.children) bytes += BytesOf(child);
  return bytes;
}

size_t DepthOf(const DocumentNode& node) {
  size_t depth = 0;
  for (const DocumentNode& child : node.children) depth = std::max(depth, 1 + DepthOf(child));
  return depth;
}

// Builds the tree from the parser's events, and ignores them after a failure.
class TreeBuilder final : public YAML::EventHandler {
 public:
  TreeBuilder(std::string_view text, uint32_t override_number, Diagnostics& diagnostics)
      : text_(text), override_number_(override_number), diagnostics_(diagnostics) {}

  DocumentNode TakeRoot() { return std::move(root_); }
  uint32_t open_line() const { return open_.empty() ? 1 : open_.back().node.origin.line; }
  uint32_t document_line() const { return document_line_; }

  void OnDocumentStart(const YAML::Mark& mark) override { document_line_ = mark.line + 1; }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    size_t position = std::min<size_t>(mark.pos, text_.size());
    const std::string word = Fold(text_.substr(position, 4));
    const bool spelled_out = word.starts_with('~') || word == "null";
    DocumentNode node = MakeNode(spelled_out ? Kind::kNull : Kind::kBlank, mark);

    // A blank has the mark of whatever follows it, which may be lines further on.
    while (!spelled_out && position > 0 && Trim(text_.substr(--position, 1)).empty()) {
      if (text_[position] == '\n' && node.origin.line > 1) --node.origin.line;
    }
    Add(std::move(node), anchor);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                const std::string& value) override {
    DocumentNode node = MakeNode(Kind::kScalar, mark);
    node.text = value;
    Add(std::move(node), anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (diagnostics_.failed()) return;
    const auto target = anchors_.find(anchor);
    if (target == anchors_.end()) {
      diagnostics_.Fail(OriginOf(mark), "this alias is inside its own anchor; write the value out");
      return;
    }
    DocumentNode copy = target->second;
    copy.origin = OriginOf(mark);
    Charge(BytesOf(copy), copy.origin);
    CheckDepth(DepthOf(copy), copy.origin);
    Add(std::move(copy), YAML::NullAnchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    Open(MakeNode(Kind::kList, mark), anchor);
  }
  void OnSequenceEnd() override { Close(); }

  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    Open(MakeNode(Kind::kMap, mark), anchor);
  }
  void OnMapEnd() override { Close(); }

 private:
  struct OpenCollection {
    DocumentNode node;  // A map's children are keys and values in turn until it is closed.
    YAML::anchor_t anchor;
  };

  Origin OriginOf(const YAML::Mark& mark) const {
    return {override_number_, static_cast<uint32_t>(mark.line + 1)};
  }

  DocumentNode MakeNode(Kind kind, const YAML::Mark& mark) {
    Charge(sizeof(DocumentNode), OriginOf(mark));
    return {.kind = kind, .origin = OriginOf(mark)};
  }

  void Charge(size_t bytes, Origin origin) {
    tree_bytes_ += bytes;
    if (tree_bytes_ > kMaxTreeBytes) {
      diagnostics_.Fail(origin,
                        "the values take more than 64MiB, with aliases expanded; use fewer");
    }
  }

  void CheckDepth(size_t further_levels, Origin origin) {
    if (open_.size() + further_levels > kMaxDocumentDepth) {
      diagnostics_.Fail(origin, fmt::format("lists and maps are nested too deeply; the most is {} "
                                            "levels, and a scenario needs 4",
                                            kMaxDocumentDepth));
    }
  }

  void Open(DocumentNode node, YAML::anchor_t anchor) {
    CheckDepth(1, node.origin);
    if (!diagnostics_.failed()) open_.push_back({std::move(node), anchor});
  }

  void Close() {
    if (diagnostics_.failed()) return;
    OpenCollection closed = std::move(open_.back());
    open_.pop_back();
    if (closed.node.kind == Kind::kMap) {
      closed.node.children = MergeEntries(PairEntries(std::move(closed.node.children)));
    }
    Add(std::move(closed.node), closed.anchor);
  }

  void Add(DocumentNode node, YAML::anchor_t anchor) {
    if (diagnostics_.failed()) return;
    if (anchor != YAML::NullAnchor) {
      Charge(BytesOf(node), node.origin);
      anchors_[anchor] = node;
    }
    if (!open_.empty()) {
      open_.back().node.children.push_back(std::move(node));
    } else if (root_.kind == Kind::kBlank) {
      root_ = std::move(node);
    } else if (node.kind != Kind::kBlank) {
      diagnostics_.Fail(node.origin, "a second YAML document starts here; keep one to a file");
    }
  }

  std::vector<DocumentNode> PairEntries(std::vector<DocumentNode> keys_and_values) {
    std::vector<DocumentNode> entries;
    for (size_t i = 0; i + 1 < keys_and_values.size(); i += 2) {
      const DocumentNode& key = keys_and_values[i];
      if (key.kind != Kind::kScalar) {
        diagnostics_.Fail(key.origin, "a key is missing or is not a word; write key: value");
      }
      DocumentNode& entry = entries.emplace_back(std::move(keys_and_values[i + 1]));
      entry.origin = key.origin;
      entry.written_key = key.text;
      entry.key = Fold(key.text);
    }
    return entries;
  }

  // Refuses a repeated key, and replaces `<<` with those of its entries that the map lacks.
  std::vector<DocumentNode> MergeEntries(std::vector<DocumentNode> entries) {
    std::map<std::string, uint32_t> lines;
    std::vector<DocumentNode> merged;
    std::vector<DocumentNode> bases;
    for (DocumentNode& entry : entries) {
      if (const auto [first, fresh] = lines.emplace(entry.key, entry.origin.line); !fresh) {
        diagnostics_.Fail(entry.origin,
                          fmt::format("duplicate key {}, first given on line {}; keep one",
                                      Quote(entry.written_key), first->second));
      }
      if (entry.key != "<<") {
        merged.push_back(std::move(entry));
      } else if (entry.kind == Kind::kList) {
        bases = std::move(entry.children);
      } else {
        bases.push_back(std::move(entry));
      }
    }
    for (DocumentNode& base : bases) {
      if (base.kind != Kind::kMap) {
        diagnostics_.Fail(base.origin, "<< merges only maps; give it the alias of one");
      }
      for (DocumentNode& entry : base.children) {
        if (lines.emplace(entry.key, entry.origin.line).second) merged.push_back(std::move(entry));
      }
    }
    return merged;
  }

  std::string_view text_;
  uint32_t override_number_;
  Diagnostics& diagnostics_;
  std::vector<OpenCollection> open_;
  std::map<YAML::anchor_t, DocumentNode> anchors_;
  DocumentNode root_;
  size_t tree_bytes_ = 0;
  uint32_t document_line_ = 1;
};

void CheckIsText(std::string_view text, uint32_t override_number, Diagnostics& diagnostics) {
  uint32_t line = 1;
  for (const char letter : text) {
    if (letter == '\n') {
      ++line;
    } else if (static_cast<unsigned char>(letter) < ' ' && letter != '\t') {
      diagnostics.Fail({override_number, line},
                       fmt::format("control character {:#04x}: this is not text; save the "
                                   "scenario as plain UTF-8",
                                   static_cast<int>(letter)));
      return;
    }
  }
}

}  // namespace

DocumentNode ParseDocument(std::string_view bytes, uint32_t override_number,
                           Diagnostics& diagnostics) {
  std::optional<std::string> decoded = DecodeText(bytes);
  if (!decoded) {
    diagnostics.Fail({override_number}, "this is not text; save the scenario as plain UTF-8");
    return {};
  }
  std::string& text = *decoded;
  CheckIsText(text, override_number, diagnostics);

  // Before a final newline, yaml-cpp lets an unclosed quote swallow the rest of the file.
  text.erase(text.find_last_not_of(" \t\n") + 1);

  std::istringstream stream(text);
  TreeBuilder builder(text, override_number, diagnostics);
  const auto fail = [&](const SyntaxError& error) {
    const SyntaxError explained = ExplainSyntaxError(text, error, builder.open_line());
    diagnostics.Fail({override_number, explained.line}, explained.cause);
  };
  try {
    YAML::Parser parser(stream);
    for (int count = 1; !diagnostics.failed() && parser.HandleNextDocument(builder); ++count) {
      if (count == kMaxDocuments) fail({builder.document_line(), "stray character"});
    }
  } catch (const YAML::Exception& exception) {
    fail({static_cast<uint32_t>(exception.mark.line + 1), exception.msg});
  }
  return diagnostics.failed() ? DocumentNode{} : builder.TakeRoot();
}

}  // namespace mprud::sim
