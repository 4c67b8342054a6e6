#include "detection/tap_list.h"

#include <cmath>
#include <limits>

namespace inlay::cpu {

template <class T>
template <int kWidth, bool kAdjacent, bool kMax>
void TapList<T>::write_channels(int64_t first) const {
  const ptrdiff_t source_step = kAdjacent ? 1 : channels_.source_step;
  const ptrdiff_t target_step = channels_.target_step;
  const T* const source = source_ + first * source_step;
  for (size_t point = 0; point < point_count_; ++point) {
    T* const target = target_ + first * target_step + points_[point].offset;
    const size_t begin = points_[point].first_tap;
    const size_t end = points_[point + 1].first_tap;
    T results[kWidth];
    for (T& result : results) result = kMax && begin < end ? -std::numeric_limits<T>::infinity() : 0;
    if (point == 0 && resumes_) {
      for (int c = 0; c < kWidth; ++c) results[c] = target[c * target_step];
    }
    const auto take = [&](size_t tap) {
      const T* const pixel = source + offsets_[tap];
      const T weight = weights_[tap];
      for (int c = 0; c < kWidth; ++c) {
        const T term = weight * pixel[c * source_step];
        if constexpr (kMax) {
          results[c] = term > results[c] || std::isnan(term) ? term : results[c];
        } else {
          results[c] += term;
        }
      }
    };
    // Most samples are bilinear.
    if (!kMax && !kAdjacent && end - begin == 4) {
      for (size_t i = 0; i < 4; ++i) take(begin + i);
    } else {
      for (size_t tap = begin; tap < end; ++tap) take(tap);
    }
    if (kAdjacent && target_step == 1) {
      for (int c = 0; c < kWidth; ++c) target[c] = results[c];
    } else {
      for (int c = 0; c < kWidth; ++c) target[c * target_step] = results[c];
    }
  }
}

template <class T>
template <bool kMax>
void TapList<T>::write_all_channels() const {
  // A cache line of adjacent channels, or as many planes as the cache keeps apart.
  constexpr int kLine = 64 / sizeof(T);
  constexpr int kPlanes = 4;
  int64_t done = 0;
  if (channels_.source_step == 1 && !kMax) {
    for (; done + kLine <= channels_.count; done += kLine) write_channels<kLine, true, false>(done);
  }
  for (; done + kPlanes <= channels_.count; done += kPlanes) write_channels<kPlanes, false, kMax>(done);
  for (; done < channels_.count; ++done) write_channels<1, false, kMax>(done);
}

template <class T>
void TapList<T>::flush() {
  points_[point_count_].first_tap = tap_count_;
  if (takes_max_) {
    write_all_channels<true>();
  } else {
    write_all_channels<false>();
  }
  point_count_ = tap_count_ = 0;
  resumes_ = false;
}

template <class T>
void TapList<T>::flush_within_point() {
  const Point last = points_[point_count_ - 1];
  const bool has_begun = last.first_tap < tap_count_;
  flush();
  begin_point(last.offset);
  resumes_ = has_begun;
}

template class TapList<float>;
template class TapList<double>;

}  // namespace inlay::cpu
