#include "resize/tap_table.h"

namespace inlay::cpu {
namespace {

// A band of the input need not hold a neighbour that has no weight.
opr::ResizeTaps weighty_taps(const opr::ResizeSampler& sampler, int64_t position) {
  opr::ResizeTaps taps = sampler.taps(position);
  if (taps.is_outside) taps.last = taps.first - 1;
  while (taps.first < taps.last && sampler.weight(taps, taps.first) == 0) ++taps.first;
  while (taps.first < taps.last && sampler.weight(taps, taps.last) == 0) --taps.last;
  return taps;
}

int64_t count_of(const opr::ResizeTaps& taps) { return taps.last - taps.first + 1; }
int64_t padded(int64_t count) { return divide_up(count, kMaxLanes) * kMaxLanes; }

Interval extended(Interval span, const opr::ResizeTaps& taps, const opr::ResizeSampler& sampler) {
  if (count_of(taps) <= 0) return span;
  const Interval own{sampler.clamp(taps.first), sampler.clamp(taps.last) + 1};
  return span.size() == 0 ? own : Interval{std::min(span.begin, own.begin), std::max(span.end, own.end)};
}

}  // namespace

template <class T>
void TapTable<T>::fill(const opr::ResizeSampler& sampler, Interval wanted, int64_t most_span,
                       int64_t skipped) {
  const int64_t most_taps = std::min(kMostEntries / kMaxLanes, most_span);
  opr::ResizeTaps found[kMostPositions];
  found[0] = weighty_taps(sampler, wanted.begin);
  found[0].first += skipped;
  earlier_taps = skipped;
  has_more_taps = count_of(found[0]) > most_taps;
  if (has_more_taps) found[0].last = found[0].first + most_taps - 1;
  span = extended({}, found[0], sampler);
  taps = std::max<int64_t>(count_of(found[0]), 0);

  const int64_t most = has_more_taps || skipped > 0 ? 1 : std::min(wanted.size(), kMostPositions);
  int64_t count = 1;
  for (; count < most; ++count) {
    found[count] = weighty_taps(sampler, wanted.begin + count);
    const Interval wider = extended(span, found[count], sampler);
    const int64_t more = std::max(taps, count_of(found[count]));
    if (wider.size() > most_span || more * padded(count + 1) > kMostEntries) break;
    span = wider;
    taps = more;
  }
  positions = {wanted.begin, wanted.begin + count};
  stride = padded(count);

  std::fill_n(sources, taps * stride, 0);
  // Only -0 leaves every sum as it is, even one that is -0.
  std::fill_n(weights, taps * stride, -T{0});
  has_outside = false;
  for (int64_t i = 0; i < count; ++i) {
    is_outside[i] = found[i].is_outside;
    has_outside |= is_outside[i];
    for (int64_t tap = 0; tap < count_of(found[i]); ++tap) {
      const double weight = sampler.weight(found[i], found[i].first + tap);
      // An infinite neighbour that has no weight must not make the result NaN.
      if (weight == 0) continue;
      sources[tap * stride + i] = static_cast<Index>(sampler.clamp(found[i].first + tap) - span.begin + 1);
      weights[tap * stride + i] = static_cast<T>(weight);
    }
  }
}

template struct TapTable<float>;
template struct TapTable<double>;

}  // namespace inlay::cpu
