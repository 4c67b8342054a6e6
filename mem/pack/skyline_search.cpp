#include "skyline_search.h"

#include <utility>

namespace inlay::mem {
namespace {

constexpr int kMovesPerPiece = 3;
constexpr int kStepsPerMove = 40;

}  // namespace

SkylineSearch::SkylineSearch(const Problem& problem, uint64_t seed)
    : problem_(problem),
      exact_(problem.all_solid()),
      lower_bound_(problem.lower_bound()),
      skyline_(problem),
      brancher_(problem, skyline_),
      random_(seed) {}

void SkylineSearch::restart(int64_t capacity) {
  hopeless_ = capacity < lower_bound_;
  moves_left_ = luby(++tries_) * kMovesPerPiece * std::ssize(problem_.pieces);
  skyline_.reset(capacity);
  brancher_.reshuffle(random_);
  frames_.clear();
  const Span all{0, problem_.sections};
  focus_ = brancher_.hardest_in(all);
  components_ = {{all, focus_, kNoComponent}};
  component_ = 0;
  split_component(all);
}

Outcome SkylineSearch::resume(Budget& budget, int64_t pause_at) {
  if (hopeless_) return Outcome::kImpossible;
  while (component_ != kNoComponent) {
    if (budget.exhausted() || budget.spent() >= pause_at) return Outcome::kPaused;
    if (--moves_left_ < 0) return Outcome::kGaveUp;
    const std::optional<DeadEnd> dead_end = advance();
    budget.spend(kStepsPerMove + std::exchange(steps_, 0) + skyline_.take_steps() + brancher_.take_steps());
    if (!dead_end) continue;
    if (dead_end->section) brancher_.blame(*dead_end->section);
    if (!jump_back(dead_end->cause)) return exact_ ? Outcome::kImpossible : Outcome::kGaveUp;
  }
  return Outcome::kFound;
}

std::optional<DeadEnd> SkylineSearch::advance() {
  const Component& component = components_[component_];
  if (!component.span.contains({focus_, focus_ + 1})) focus_ = component.hardest;
  const Move move = brancher_.choose(component.span, focus_);
  if (const auto* dead_end = std::get_if<DeadEnd>(&move)) return *dead_end;
  if (const auto* raise = std::get_if<Raise>(&move)) {
    push_frame(Frame::kRaised, 0, raise->valley, raise->cause);
    skyline_.raise(raise->valley, raise->level);
    return std::nullopt;
  }
  const auto [index, forced] = std::get<Place>(move);
  const Box& box = skyline_.box(index);
  push_frame(forced ? Frame::kForced : Frame::kPlaced, index, problem_.items[box.item].span, {});
  focus_ = std::clamp(focus_, box.span.first, box.span.last - 1);
  if (const auto dead_end = skyline_.place(index)) return dead_end;
  split_component(box.span);
  return std::nullopt;
}

void SkylineSearch::push_frame(Frame::Kind kind, int box, Span touched, Span cause) {
  frames_.push_back({kind, box, touched, cause, skyline_.mark(), component_, components_.size()});
}

bool SkylineSearch::jump_back(Span cause) {
  for (; !frames_.empty(); frames_.pop_back()) {
    Frame& frame = frames_.back();
    // A ban matters only within a valley that holds the whole box.
    const bool to_blame = frame.kind == Frame::kBanned ? cause.contains(skyline_.box(frame.box).span)
                                                       : cause.meets(frame.touched);
    if (!to_blame) continue;
    cause = cause.joined(frame.kind == Frame::kBanned || frame.kind == Frame::kRaised ? frame.cause
                                                                                      : frame.touched);
    if (frame.kind != Frame::kPlaced) continue;
    skyline_.undo_to(frame.skyline_mark);
    component_ = frame.component;
    components_.resize(frame.component_count);
    frame.kind = Frame::kBanned;
    frame.cause = cause;
    skyline_.ban(frame.box);
    return true;
  }
  return false;
}

/// Replaces the current component by what is left of it, the hardest part first, so that a dead end there
/// comes before work on the others.
void SkylineSearch::split_component(Span changed) {
  const Component whole = components_[component_];
  const size_t known = components_.size();
  int first = whole.span.first;
  const auto cut_at = [&](int last) {
    if (!skyline_.is_done(first))
      components_.push_back({{first, last}, brancher_.hardest_in({first, last}), 0});
    steps_ += last - first;
    first = last;
  };
  for (int s = changed.first + 1; s < changed.last; ++s) {
    if (!skyline_.is_joined(s)) cut_at(s);
  }
  if (first == whole.span.first && !skyline_.is_done(first)) return;
  cut_at(whole.span.last);
  std::ranges::sort(std::span(components_).subspan(known), {}, [&](const Component& part) {
    return std::pair(brancher_.weight(part.hardest), -part.span.first);
  });
  component_ = whole.next;
  for (size_t i = known; i < components_.size(); ++i) {
    components_[i].next = std::exchange(component_, static_cast<int>(i));
  }
}

}  // namespace inlay::mem
