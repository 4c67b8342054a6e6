#include "gathered/window_gatherer.h"

#include "products/window_reader.h"

namespace inlay::cpu::gathered {

WindowGatherer::WindowGatherer(const Product& product, int64_t instance)
    : slides_(WindowReader::simplified(product.windows.slides)),
      width_(static_cast<ptrdiff_t>(product.input_dtype.size())),
      input_(const_cast<std::byte*>(product.windows.input) +
             product.instance(instance).input_offset * width_),
      channels_(product.weights.channels.count),
      channel_stride_(channels_ == 1 ? slides_.back().dilation * slides_.back().stride
                                     : product.windows.channel_stride) {
  const Slide& last = slides_.back();
  if (last.taps == 1 || last.dilation * last.stride == channels_ * channel_stride_)
    whole_runs_ = last.interior();
}

bool WindowGatherer::is_matrix(const Product& product) {
  const Slides slides = WindowReader::simplified(product.windows.slides);
  return count_positions(as_span(slides)) == slides.back().positions &&
         std::ranges::all_of(slides, [](const Slide& slide) {
           return slide.taps == 1 && slide.origin == 0 && slide.step == 1 && slide.positions <= slide.extent;
         });
}

// `depths` lie within one row of taps along the last slide, and `line` is that slide's index 0.
template <class Emit>
void WindowGatherer::walk_line(std::byte* line, Interval positions, Interval depths, const Emit& emit) const {
  const Slide& slide = slides_.back();
  const auto plane_at = [&](int64_t index, int64_t channel) {
    return Plane{line + (index * slide.stride + channel * channel_stride_) * width_,
                 slide.step * slide.stride * width_, channel_stride_ * width_};
  };
  const auto by_taps = [&](Interval some) {
    for (int64_t tap = depths.begin / channels_; some.size() > 0 && tap * channels_ < depths.end; ++tap) {
      const Interval own{std::max(depths.begin, tap * channels_),
                         std::min(depths.end, (tap + 1) * channels_)};
      const auto index_at = [&](int64_t position) { return slide.start(position) + tap * slide.dilation; };
      Interval inside = some;
      while (inside.size() > 0 && index_at(inside.begin) < 0) ++inside.begin;
      while (inside.size() > 0 && index_at(inside.end - 1) >= slide.extent) --inside.end;
      emit({}, {some.begin, inside.begin}, own);
      if (inside.size() > 0) emit(plane_at(index_at(inside.begin), own.begin - tap * channels_), inside, own);
      emit({}, {inside.end, some.end}, own);
    }
  };
  const int64_t begin = std::clamp(whole_runs_.begin, positions.begin, positions.end);
  const int64_t end = std::clamp(whole_runs_.end, begin, positions.end);
  by_taps({positions.begin, begin});
  if (begin < end) emit(plane_at(slide.start(begin), depths.begin), {begin, end}, depths);
  by_taps({end, positions.end});
}

void WindowGatherer::walk(Interval rows, Interval depths, Callback callback, const void* visit) const {
  const Slide& last = slides_.back();
  const std::span<const Slide> outer = as_span(slides_).first(slides_.size() - 1);
  const int64_t in_tap_row = last.taps * channels_;
  for (int64_t first = depths.begin, end = 0; first < depths.end; first = end) {
    int64_t tap_row = first / in_tap_row;
    const int64_t start = tap_row * in_tap_row;
    end = std::min(start + in_tap_row, depths.end);
    Position taps{};
    for (size_t axis = outer.size(); tap_row > 0; tap_row /= outer[axis].taps) {
      --axis;
      taps[axis] = tap_row % outer[axis].taps;
    }
    Position position = position_at(outer, rows.begin / last.positions);
    for (int64_t line_start = rows.begin / last.positions * last.positions; line_start < rows.end;
         line_start += last.positions) {
      const auto emit = [&](const Plane& source, Interval positions, Interval own) {
        if (positions.size() == 0) return;
        const int64_t shift = line_start - rows.begin;
        callback(visit, {source,
                         {positions.begin + shift, positions.end + shift},
                         {own.begin + start - depths.begin, own.end + start - depths.begin}});
      };
      ptrdiff_t offset = 0;
      bool is_inside = true;
      for (size_t axis = 0; axis < outer.size(); ++axis) {
        const int64_t index = outer[axis].start(position[axis]) + taps[axis] * outer[axis].dilation;
        is_inside = is_inside && is_index(index, outer[axis].extent);
        offset += index * outer[axis].stride;
      }
      const Interval positions{std::max<int64_t>(rows.begin - line_start, 0),
                               std::min(rows.end - line_start, last.positions)};
      const Interval own{first - start, end - start};
      is_inside ? walk_line(input_ + offset * width_, positions, own, emit) : emit({}, positions, own);
      for (size_t axis = outer.size(); axis-- > 0 && ++position[axis] == outer[axis].positions;)
        position[axis] = 0;
    }
  }
}

}  // namespace inlay::cpu::gathered
