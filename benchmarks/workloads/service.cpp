// Two threads of heavily inlined library code, for argv[1] seconds of CPU time in all.
#include <algorithm>
#include <ctime>
#include <future>
#include <random>
#include <regex>
#include <set>
#include <sstream>
#include <unordered_map>

using Index = std::unordered_map<std::string, std::multiset<long>>;

static std::string make_log(std::minstd_rand &random) {
  std::ostringstream log;
  for (int line = 0; line < 200; line++)
    log << "host" << random() % 50 << " took " << random() % 9000 << "ms\n";
  return log.str();
}

static Index index_log(const std::string &log) {
  static const std::regex entry("(host[0-9]+) took ([0-9]+)ms");
  Index index;
  for (std::sregex_iterator match(log.begin(), log.end(), entry), end; match != end; ++match)
    index[(*match)[1]].insert(std::stol((*match)[2]));
  return index;
}

static long serve(unsigned seed, double seconds) {
  std::minstd_rand random(seed);
  long slowest = 0;
  while (std::clock() < seconds * CLOCKS_PER_SEC) {
    Index index = index_log(make_log(random));
    std::vector<std::pair<std::string, std::multiset<long>>> hosts(index.begin(), index.end());
    std::sort(hosts.begin(), hosts.end());
    slowest = std::max(slowest, *hosts.front().second.rbegin());
  }
  return slowest;
}

int main(int, char **arguments) {
  auto other = std::async(std::launch::async, serve, 1, std::stod(arguments[1]));
  return serve(2, std::stod(arguments[1])) + other.get() == 0;
}
