// One compilation unit of a large program. All of it is local, so it can be linked many times.
#include <algorithm>
#include <array>
#include <numeric>

#ifdef HEAVY
// Headers make most units of a real program as large as this one: about 1 MB of entries.
#include <iostream>
#include <map>
#include <regex>
#include <unordered_map>

namespace {
std::map<std::string, std::vector<int>> lists;
std::unordered_map<int, std::string> texts;

__attribute__((used)) bool matches(const char *pattern, const std::string &text)
{
	lists[text].push_back(1);
	texts[1] = text;
	return std::regex_match(text, std::regex(pattern));
}
}
#endif

void add_job(unsigned (*job)(unsigned));

namespace {
template <int Size> struct Table {
	std::array<unsigned, Size> values;

	__attribute__((noinline)) unsigned churn(unsigned seed)
	{
		std::generate(values.begin(), values.end(), [&] { return seed = seed * 1664525 + 1; });
		std::sort(values.begin(), values.end(), [](unsigned a, unsigned b) { return a > b; });
		return std::accumulate(values.begin(), values.end(), 0u);
	}
};

unsigned job(unsigned seed)
{
	return Table<300>().churn(seed) + Table<500>().churn(seed + 1);
}

const bool is_added = (add_job(job), true);
}
