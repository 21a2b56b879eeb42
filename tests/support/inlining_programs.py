"""Programs in which compilers inline a great deal."""

from support.tools import run, tool

CPP = r"""
#include <algorithm>
#include <functional>
#include <map>
#include <string>
#include <vector>
#ifdef LARGE
#include <random>
#include <regex>
#include <unordered_map>
#endif

namespace words {
namespace {
struct Longer {
    bool operator()(const std::string &a, const std::string &b) const {
        return a.size() > b.size();
    }
};
}
template <class Map> static Map count(const std::vector<std::string> &all) {
    Map counts;
    std::for_each(all.begin(), all.end(), [&](const std::string &word) { counts[word]++; });
    return counts;
}
}

int main(int argc, char **argv) {
    std::vector<std::string> all(argv, argv + argc);
    size_t total = 0;
    for (int round = 0; round < 40000 * argc; round++) {
        all.resize(argc + 8, std::to_string(round));
        all[round % all.size()] = std::to_string(round * 7919);
        std::sort(all.begin(), all.end(), words::Longer());
        total += words::count<std::map<std::string, int>>(all).size();
#ifdef LARGE
        std::shuffle(all.begin(), all.end(), std::mt19937(round));
        total += words::count<std::unordered_map<std::string, long>>(all).size();
        total += std::regex_search(all[0], std::regex("[0-4]+"));
        total += std::regex_search(L"42", std::wregex(L"[0-4]+"));
#endif
    }
    return total == 0;
}
"""

RUST = r"""
use std::collections::{BTreeMap, HashMap};

fn count<'a, T: Iterator<Item = &'a String>>(words: T) -> BTreeMap<usize, usize> {
    let mut seen: HashMap<&str, usize> = HashMap::new();
    words.for_each(|word| *seen.entry(word).or_default() += 1);
    seen.into_iter().map(|(word, times)| (word.len(), times)).collect()
}

fn main() {
    let mut words: Vec<String> = std::env::args().collect();
    words.sort_by(|a, b| b.len().cmp(&a.len()));
    println!("{:?}", count(words.iter()));
}
"""

GO = r"""
package main

import "os"

func double(n int) int { return n * 2 }

func total(words []string) (sum int) {
	for _, word := range words {
		sum += double(len(word))
	}
	return
}

func main() { println(total(os.Args)) }
"""


def compile_rust(output, *flags):
    source = output.with_suffix(".rs")
    source.write_text(RUST)
    run(tool("rustc"), "-O", "-g", source, "-o", output, *flags)
    return output


def compile_go(output, text=GO, *flags, machine=""):
    source = output.with_suffix(".go")
    source.write_text(text)
    settings = {"GOCACHE": output.parent / "cache", "CGO_ENABLED": 0, "GOARCH": machine}
    run(tool("go"), "build", *flags, "-o", output, source, env=settings)
    return output
