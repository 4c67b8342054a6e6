// A task makes a block of patches for a block of columns. It keeps two sets of sums on the stack, which hold
// the terms kSum and kDifference at first, and then the upper and the lower results.

#include "products/winograd.h"

#include "inlay/core/parallel.h"
#include "products/float_weights.h"
#include "products/winograd_kernels.h"

namespace inlay::cpu {
namespace {

using namespace winograd;

constexpr int64_t kTaps = 9;
// With fewer channels or results, the transforms cost what the products save.
constexpr int64_t kLeastChannels = 16;
static_assert(kLeastChannels >= kMaxLanes && kChunk >= 2 * kMaxLanes, "each chunk fills a vector");
constexpr int64_t kLeastResults = 32;
// The channels are summed in one go, which would drift if there were more.
constexpr int64_t kMostChannels = 2048;

// In elements: for the sums, a chunk's transformed inputs, and weights that are not packed as float32.
constexpr int64_t kRoomOnStack = 29 << 10;
constexpr int64_t kMostPatches = 72;
constexpr int64_t kMostColumns = 256;
// The transforms cost about as much as 2 more patches and 2 more columns, so a block should have many of
// both.
constexpr int64_t kUsualColumns = 64;
// In patches times channels times columns: about 5 microseconds.
constexpr int64_t kLeastWorkInTask = 8 << 10;

// Which of the next chunk's taps a term prefetches. The two terms that read all taps share the work.
Interval taps_to_prefetch(Term term) {
  if (term == Term::kSum) return {0, kTaps / 2};
  return term == Term::kDifference ? Interval{kTaps / 2, kTaps} : taps_of(term);
}

class WinogradRun {
 public:
  WinogradRun(const Product& product, const FloatSetup& setup, int64_t first_row)
      : product_(product),
        setup_(setup),
        shape_(setup.panel_shape()),
        route_(setup.epilogue.route(product.windows.columns)),
        down_(product.windows.slides[1]),
        across_(product.windows.slides[2]),
        rows_above_(first_row % kResultRows),
        patches_down_(divide_up(rows_above_ + down_.positions, kResultRows)),
        patches_across_(divide_up(across_.positions, kResultColumns)),
        patch_count_(product.windows.slides[0].positions * patches_down_ * patches_across_),
        channels_(product.weights.channels.count),
        columns_(product.weights.columns.count),
        panels_(divide_up(columns_, shape_.width)) {
    cut_into_blocks();
  }

  void run() const {
    parallel_for(threads_, task_count(), [&](int64_t task) {
      const int64_t block = task % (patch_blocks_ * column_blocks_);
      // Threads start at opposite ends of the tasks, so both read whichever is smaller: weights or inputs.
      const bool is_by_columns = kTaps * columns_ > kResultRows * kResultColumns * patch_count_;
      const Interval panels =
          even_part(panels_, column_blocks_, is_by_columns ? block / patch_blocks_ : block % column_blocks_);
      run_task(task / (patch_blocks_ * column_blocks_),
               even_part(patch_count_, patch_blocks_,
                         is_by_columns ? block % patch_blocks_ : block / column_blocks_),
               {panels.begin * shape_.width, std::min(panels.end * shape_.width, columns_)});
    });
  }

 private:
  struct Task {
    Product::Instance instance;
    const float* packed;
    FloatWeights weights;
    Patches patches;
    Interval columns;
    /// On the stack. Sums are by panel, point, patch and column.
    std::array<float*, kResultRows> sums;
    float* scratch;

    int64_t patch_count() const { return std::ssize(patches.all); }
    float* sums_at(size_t set, int64_t column) const {
      return sums[set] + (column - columns.begin) * kPoints * patch_count();
    }
  };

  bool has_panels() const { return product_.packed && !product_.encoding; }
  int64_t task_count() const { return product_.instance_count() * patch_blocks_ * column_blocks_; }

  void cut_into_blocks() {
    const int64_t room = (kRoomOnStack - (has_panels() ? 0 : kTaps * kChunk * shape_.width)) / kPoints;
    const int64_t columns_beside_all = std::min((room / patch_count_ - kChunk) / kResultRows, kMostColumns);
    column_blocks_ = divide_up(panels_, std::max(columns_beside_all, kUsualColumns) / shape_.width);
    const int64_t width = divide_up(panels_, column_blocks_) * shape_.width;
    const int64_t fitting = std::min(room / (kResultRows * width + kChunk), kMostPatches);
    patch_blocks_ = divide_up(patch_count_, fitting);
    const int64_t most_tasks =
        product_.instance_count() * patch_count_ * channels_ * columns_ / kLeastWorkInTask;
    threads_ = static_cast<int>(std::clamp<int64_t>(most_tasks, 1, setup_.threads));
    while (task_count() % threads_ != 0 && task_count() < int64_t{16} * threads_) {
      // Cutting the longer side repeats the fewest transforms, and one more of many blocks changes little.
      const bool is_tall = patch_blocks_ > 2 || patch_count_ * column_blocks_ > columns_ * patch_blocks_;

      if (patch_blocks_ < patch_count_ && (is_tall || column_blocks_ == panels_)) {
        ++patch_blocks_;
      } else if (column_blocks_ < panels_) {
        ++column_blocks_;
      } else {
        break;
      }
    }
  }

  /// The image, and the first row and column of the results. The row may be -1.
  Position place_of(int64_t patch) const {
    const int64_t line = patch / patches_across_;
    return {line / patches_down_, line % patches_down_ * kResultRows - rows_above_,
            patch % patches_across_ * kResultColumns};
  }

  /// Calls `visit(their numbers in the block, the first one's place)` for patches that lie side by side.
  template <class Visit>
  void for_each_line(Interval block, int64_t most, const Visit& visit) const {
    for (int64_t first = block.begin, count = 0; first < block.end; first += count) {
      const Position place = place_of(first);
      count = std::min({patches_across_ - place[2] / kResultColumns, block.end - first, most});
      visit(Interval{first - block.begin, first - block.begin + count}, place);
    }
  }

  void locate(Interval block, Patch* patches) const {
    for_each_line(block, block.size(), [&](Interval some, const Position& place) {
      const int64_t top = down_.start(place[1]);
      const ptrdiff_t line = place[0] * product_.windows.slides[0].stride + top * down_.stride;
      for (int64_t i = some.begin, left = across_.start(place[2]); i < some.end;
           ++i, left += kResultColumns) {
        patches[i] = {line + left * across_.stride, index_bits(top, kPatchRows, down_.extent),
                      index_bits(left, kPoints, across_.extent)};
      }
    });
  }

  void run_task(int64_t number, Interval block, Interval columns) const {
    alignas(64) float room[kRoomOnStack];
    Patch patches[kMostPatches];
    locate(block, patches);
    const Product::Instance instance = product_.instance(number);
    const int64_t set_size = kPoints * block.size() * shape_.padded(columns.size());
    const Task task{
        instance,
        has_panels() ? product_.packed_matrix(number, shape_) : nullptr,
        {product_, number},
        {std::span(patches).first(block.size()),
         product_.windows.input + instance.input_offset * static_cast<ptrdiff_t>(product_.input_dtype.size()),
         product_.input_dtype == dtype::Float16(), down_.stride, across_.stride,
         product_.windows.channel_stride},
        columns,
        {room, room + set_size},
        room + kResultRows * set_size};
    add_terms(task, std::array{Term::kSum, Term::kDifference});
    kernels_.butterfly(task.sums[0], task.sums[1], set_size);
    constexpr std::array kByRow{Term::kUpper, Term::kLower};
    add_terms(task, down_.positions == 1 ? std::span(kByRow).subspan(rows_above_, 1) : kByRow);
    const int64_t at_once =
        (std::end(room) - task.scratch) / (kResultColumns * shape_.padded(columns.size()));
    for_each_line(block, at_once, [&](Interval some, const Position& place) {
      for (size_t set = 0; set < kResultRows; ++set) deliver(task, set, some, place);
    });
  }

  void add_terms(const Task& task, std::span<const Term> terms) const {
    const int64_t chunks = divide_up(channels_, kChunk);
    for (int64_t chunk = 0; chunk < chunks; ++chunk) {
      for (const Term term : terms) add_term(task, term, even_part(channels_, chunks, chunk));
    }
  }

  void add_term(const Task& task, Term term, Interval channels) const {
    kernels_.transform_inputs(task.patches, term, channels, task.scratch);
    const bool is_early = term == Term::kSum || term == Term::kDifference;
    PanelProduct panel{.term = term,
                       .patches = task.patch_count(),
                       .channels = channels.size(),
                       .inputs = task.scratch,
                       .adds = channels.begin > 0 || !is_early};
    for (int64_t column = task.columns.begin; column < task.columns.end; column += shape_.width) {
      const Interval columns{column, std::min(column + shape_.width, task.columns.end)};
      panel.width = shape_.padded(columns.size());
      panel.sums = task.sums_at(term == Term::kSum || term == Term::kUpper ? 0 : 1, column);
      if (task.packed) {
        const float* const first = task.packed + column * kTaps * channels_;
        panel.weights = first + channels.begin * panel.width;
        panel.tap_stride = channels_ * panel.width;
      } else {
        float* const spare = task.scratch + kPoints * kChunk * task.patch_count();
        panel.weights = spare;
        panel.tap_stride = channels.size() * panel.width;
        for (int64_t tap = taps_of(term).begin; tap < taps_of(term).end; ++tap) {
          task.weights.load({tap * channels_ + channels.begin, tap * channels_ + channels.end}, columns,
                            shape_.lanes, spare + tap * panel.tap_stride, panel.width);
        }
      }
      if (product_.packed && channels.size() < channels_)
        panel.upcoming = next_chunk(task, taps_to_prefetch(term), channels, column, panel.width);
      kernels_.multiply(panel);
    }
  }

  PanelProduct::Upcoming next_chunk(const Task& task, Interval taps, Interval channels, int64_t column,
                                    int64_t width) const {
    const int64_t row = taps.begin * channels_ + (channels.end == channels_ ? 0 : channels.end);
    const EncodedMatrix* const matrix = task.weights.encoded();
    const ptrdiff_t row_bytes =
        matrix ? matrix->column(column).width * bits_of(matrix->part(Encoding::kCodes).type) / 8
               : width * kFloatBytes;
    return {matrix
                ? matrix->code_at(row, column)
                : reinterpret_cast<const std::byte*>(task.packed + column * kTaps * channels_ + row * width),
            channels_ * row_bytes, taps.size(), channels.size() * row_bytes};
  }

  void deliver(const Task& task, size_t set, Interval some, Position place) const {
    place[1] += static_cast<int64_t>(set);
    if (!is_index(place[1], down_.positions)) return;
    const int64_t stride = shape_.padded(task.columns.size());
    for (int64_t done = 0; done < stride; done += shape_.width) {
      kernels_.transform_sums(task.sums_at(set, task.columns.begin + done), task.patch_count(),
                              std::min(shape_.width, stride - done), some, task.scratch + done, stride);
    }
    const Windows& windows = product_.windows;
    SlotRect results{windows.advanced(task.instance.results, place), windows.rows.back(), windows.columns};
    results.columns.advance(results.origin, task.columns.begin);
    results.rows.extent = std::min(some.size() * kResultColumns, across_.positions - place[2]);
    results.columns.extent = task.columns.size();
    const Destination destination = route_.destination(results, task.scratch, stride);
    setup_.kernels.deliver({task.scratch, stride, results.rows.extent, results.columns.extent}, destination);
    route_.finish(results, destination);
  }

  const Product& product_;
  const FloatSetup& setup_;
  const Kernels& kernels_ = Kernels::get();
  PanelShape shape_;
  Epilogue::Route route_;
  const Slide& down_;
  const Slide& across_;
  /// 1 if the first row of results is the lower one of its patches.
  int64_t rows_above_;
  int64_t patches_down_;
  int64_t patches_across_;
  int64_t patch_count_;
  int64_t channels_;
  int64_t columns_;
  int64_t panels_;
  int64_t patch_blocks_ = 1;
  int64_t column_blocks_ = 1;
  int threads_ = 1;
};

}  // namespace

bool winograd_pays(int64_t inputs, int64_t results, int64_t height, int64_t width) {
  return std::min(inputs, results) >= kLeastChannels && inputs <= kMostChannels &&
         width >= kResultColumns - 1 && height >= divide_up(kLeastResults, width);
}

void convolve_by_winograd(const Product& product, const FloatSetup& setup, int64_t first_row) {
  WinogradRun(product, setup, first_row).run();
}

}  // namespace inlay::cpu
