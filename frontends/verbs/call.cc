#include "frontends/verbs/call.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <type_traits>

namespace mprud::preload {
namespace {

// An answer is one of these, the standing, the traffic class, and a piece of the address.
constexpr char kMore = '+';
constexpr char kLast = '.';
constexpr size_t kHeadBytes = 3;
constexpr size_t kPieceBytes = MPRUD_MAX_PRIVATE_DATA - kHeadBytes;

template <typename T>
std::optional<T> DataOf(const mprud_event& event) {
  static_assert(std::has_unique_object_representations_v<T>);
  if (event.data == nullptr || event.length != sizeof(T)) return std::nullopt;
  T value;
  std::memcpy(&value, event.data, sizeof value);
  return value;
}

}  // namespace

std::optional<Terms> Terms::Of(const mprud_event& connected) { return DataOf<Terms>(connected); }

std::optional<Call> Call::Of(const mprud_event& request) {
  const std::optional<Call> call = DataOf<Call>(request);
  const bool is_known =
      call && (call->kind == kAsk || call->kind == kDial || call->kind == kDatagrams);
  return is_known ? call : std::nullopt;
}

std::optional<Answer> Answer::Of(const mprud_event& closed) {
  const std::string_view text(static_cast<const char*>(closed.data), closed.length);
  if (text.size() < kHeadBytes) return std::nullopt;
  const Answer answer{Standing{text[1]}, static_cast<uint8_t>(text[2]), text[0] == kLast,
                      text.substr(kHeadBytes)};
  const bool goes_on = text[0] == kMore && !answer.piece.empty();
  if (!answer.is_last && !goes_on) return std::nullopt;
  return answer;
}

void Decline(mprud_endpoint* endpoint, mprud_connection request, const std::optional<Call>& call,
             Standing standing, uint8_t traffic_class) {
  std::array<char, MPRUD_MAX_PRIVATE_DATA> answer{};
  size_t length = 0;
  if (call && call->kind == Call::kAsk) {
    std::string_view rest = mprud_endpoint_address(endpoint);
    rest.remove_prefix(std::min<size_t>(call->offset, rest.size()));
    answer = {rest.size() > kPieceBytes ? kMore : kLast, static_cast<char>(standing),
              static_cast<char>(traffic_class)};
    length = kHeadBytes + rest.copy(&answer[kHeadBytes], kPieceBytes);
  }
  // It fails only if the caller has given up, or the endpoint has stopped, which polls tell.
  mprud_reject(endpoint, request, answer.data(), length);
}

}  // namespace mprud::preload
