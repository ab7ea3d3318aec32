// Much inlined code with local names only, so that a library can hold many copies of it.

#include <algorithm>
#include <deque>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

namespace {

template <int N> struct Item {
  std::string name;
  long weights[N % 3 + 1];
  bool operator<(const Item &other) const { return weights[0] < other.weights[0]; }
};

template <int N> long summarise(const std::vector<std::string> &names) {
  std::map<std::string, Item<N>> ordered;
  std::unordered_map<long, std::deque<Item<N>>> groups;
  std::vector<Item<N>> all;
  for (const auto &name : names) {
    Item<N> item{name + name, {long(name.size())}};
    ordered[name] = item;
    groups[item.weights[0]].push_back(item);
    all.push_back(item);
  }
  std::stable_sort(all.begin(), all.end());
  long sum = ordered.size() + groups.size() + all.front().weights[0];
  if constexpr (N > 0) sum += summarise<N - 1>(names);
  return sum;
}

[[gnu::used]] long entry(const std::vector<std::string> &names) { return summarise<11>(names); }

} // namespace
