// Sets of offsets or addresses, and maps from them, in which neighbours that agree are one range.

#ifndef MPRUD_SIM_NIC_BYTE_RANGES_H_
#define MPRUD_SIM_NIC_BYTE_RANGES_H_

#include <boost/icl/interval_map.hpp>
#include <boost/icl/interval_set.hpp>
#include <boost/icl/right_open_interval.hpp>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

namespace mprud::sim {

using ByteRange = boost::icl::right_open_interval<uint64_t>;
using ByteRanges = boost::icl::interval_set<uint64_t, std::less, ByteRange>;

// Values add up where ranges overlap, and a range whose value comes to nothing is dropped.
template <typename T>
using ByteMap =
    boost::icl::interval_map<uint64_t, T, boost::icl::partial_absorber, std::less,
                             boost::icl::inplace_plus, boost::icl::inter_section, ByteRange>;

inline ByteRange AddressesOf(std::span<const std::byte> bytes) {
  const auto begin = reinterpret_cast<uintptr_t>(bytes.data());
  return {begin, begin + bytes.size()};
}

// The part of a set or map in [begin, end). Unlike `&`, it does not copy the rest first.
template <typename Ranges>
Ranges Within(const Ranges& ranges, uint64_t begin, uint64_t end) {
  Ranges part;
  add_intersection(part, ranges, ByteRange(begin, end));
  return part;
}

inline bool Overlaps(const ByteRanges& addresses, std::span<const std::byte> bytes) {
  return !bytes.empty() && addresses.find(AddressesOf(bytes)) != addresses.end();
}

}  // namespace mprud::sim

#endif  // MPRUD_SIM_NIC_BYTE_RANGES_H_
