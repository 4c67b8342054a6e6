#include "dim_sharing.h"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "inlay/core/fork.h"

namespace inlay {
namespace {

struct Registry {
  ForkSafeMutex mutex;
  std::unordered_map<uint64_t, std::weak_ptr<const Atom>> atoms;
  /// Not in the atoms, since a forked child's own graphs may meet any atom, and a fork cannot lock them all.
  std::array<ForkSafeMutex, 8> memo_mutexes;
};

// Never destroyed, since a static dim may outlive any other static.
Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

ForkSafeMutex& memo_mutex(const Atom& atom) {
  auto& mutexes = registry().memo_mutexes;
  return mutexes[atom.shared->id % mutexes.size()];
}

// The finaliser of SplitMix64.
uint64_t mix(uint64_t hash, uint64_t value) {
  hash = (hash + 0x9e3779b97f4a7c15) * 31 + value;
  hash = (hash ^ (hash >> 30)) * 0xbf58476d1ce4e5b9;
  hash = (hash ^ (hash >> 27)) * 0x94d049bb133111eb;
  return hash ^ (hash >> 31);
}

uint64_t hash_of(const Atom& atom) {
  if (atom.shared) return atom.shared->id;
  uint64_t hash = mix(static_cast<uint64_t>(atom.kind), static_cast<uint64_t>(atom.range.high));
  if (atom.kind == Atom::Kind::kSymbol && (atom.range.low > 0 || atom.multiple > 1))
    hash = mix(mix(hash, static_cast<uint64_t>(atom.range.low)), static_cast<uint64_t>(atom.multiple));
  for (const char letter : atom.name) hash = mix(hash, static_cast<unsigned char>(letter));
  for (const Dim* operand : {&atom.left, &atom.right}) {
    hash = mix(hash, static_cast<uint64_t>(DimForm::constant(*operand)));
    for (const Term& term : DimForm::terms(*operand)) {
      hash = mix(hash, static_cast<uint64_t>(term.coefficient));
      for (const AtomPtr& factor : term.factors) hash = mix(hash, hash_of(*factor));
    }
  }
  return hash;
}

// Plans with other bounds must not share an atom, although their symbols compare equal.
bool is_same_operation(const Atom& a, const Atom& b) {
  const auto is_same = [](const AtomPtr& x, const AtomPtr& y) { return is_same_symbol(*x, *y); };
  return a.kind == b.kind && a.left == b.left && a.right == b.right &&
         std::ranges::equal(a.shared->symbols, b.shared->symbols, is_same);
}

void unregister(uint64_t id) {
  const std::lock_guard lock(registry().mutex);
  const auto entry = registry().atoms.find(id);
  if (entry != registry().atoms.end() && entry->second.expired()) registry().atoms.erase(entry);
}

// The atoms that die with this one wait in a list, which keeps the stack flat.
void destroy(const Atom* atom) {
  thread_local std::vector<const Atom*>* waiting = nullptr;
  unregister(atom->shared->id);
  if (waiting) return waiting->push_back(atom);
  std::vector<const Atom*> list{atom};
  waiting = &list;
  while (!list.empty()) {
    const Atom* const next = list.back();
    list.pop_back();
    delete next;
  }
  waiting = nullptr;
}

/// The atom that has `candidate`'s id: `candidate` itself if the id was free.
AtomPtr claim_id(const AtomPtr& candidate) {
  const std::lock_guard lock(registry().mutex);
  std::weak_ptr<const Atom>& entry = registry().atoms[candidate->shared->id];
  if (AtomPtr holder = entry.lock()) return holder;
  entry = candidate;
  return candidate;
}

}  // namespace

AtomPtr share(Atom operation) {
  const auto shared = std::make_shared<SharedAtom>();
  shared->id = hash_of(operation);
  shared->depth = 1 + std::max(DimForm::depth(operation.left), DimForm::depth(operation.right));
  collect_symbol_atoms(operation.left, shared->symbols);
  collect_symbol_atoms(operation.right, shared->symbols);
  std::ranges::sort(shared->symbols, {}, &Atom::name);
  operation.shared = shared;
  const AtomPtr candidate(new Atom(std::move(operation)), destroy);
  for (;; ++shared->id) {
    AtomPtr holder = claim_id(candidate);
    if (holder == candidate || is_same_operation(*holder, *candidate)) return holder;
  }
}

void visit_shared(const Atom& root, const std::function<bool(const Atom&)>& is_done,
                  const std::function<void(const Atom&)>& finish) {
  struct Visit {
    const Atom* atom;
    bool has_operands = false;
  };
  if (is_done(root)) return;
  for (std::vector<Visit> stack{{&root}}; !stack.empty();) {
    const auto [atom, has_operands] = stack.back();
    stack.pop_back();
    if (has_operands) finish(*atom);
    if (has_operands || is_done(*atom)) continue;
    stack.push_back({atom, true});
    // An atom above a shared one is shared too, so none hides deeper in the operands.
    for (const Dim* operand : {&atom->left, &atom->right}) {
      for (const Term& term : DimForm::terms(*operand)) {
        for (const AtomPtr& factor : term.factors) {
          if (factor->shared) stack.push_back({factor.get()});
        }
      }
    }
  }
}

Interval memoized(const Atom& root, Memo SharedAtom::* memo,
                  const std::function<void(const Atom&, MemoKey&)>& extend_key,
                  const std::function<Interval(const Atom&)>& compute) {
  MemoKey key;
  const auto set_key = [&](const Atom& atom) {
    key.clear();
    for (const AtomPtr& symbol : atom.shared->symbols) extend_key(*symbol, key);
  };
  // The root is the last to be recalled or computed.
  Interval latest;
  const auto recall = [&](const Atom& atom) {
    set_key(atom);
    const std::lock_guard lock(memo_mutex(atom));
    const auto& entries = (*atom.shared.*memo).entries;
    const auto entry = entries.find(key);
    if (entry == entries.end()) return false;
    latest = entry->second;
    return true;
  };
  const auto remember = [&](const Atom& atom) {
    latest = compute(atom);
    set_key(atom);
    const std::lock_guard lock(memo_mutex(atom));
    auto& [capacity, entries] = *atom.shared.*memo;
    if (entries.size() == capacity) entries.clear();
    entries.emplace(key, latest);
  };
  visit_shared(root, std::ref(recall), std::ref(remember));
  return latest;
}

}  // namespace inlay
