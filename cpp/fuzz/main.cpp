// One libFuzzer program for all the parsers, since linking takes long under the sanitizers.
//
//   hecache_fuzz --target=keys [--samples=FOLDER] [libFuzzer's arguments]
#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cwchar>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <locale>
#include <span>
#include <stdexcept>
#include <string>

#include "fuzz/target.hpp"
#include "hecache/base/errors.hpp"

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

namespace hecache::fuzz {
namespace {

const Target* chosen = nullptr;
std::string last_refusal;

std::string_view option(std::span<char*> arguments, std::string_view prefix) {
  for (const std::string_view argument : arguments) {
    if (argument.starts_with(prefix)) return argument.substr(prefix.size());
  }
  return {};
}

void write_samples(const std::filesystem::path& folder) {
  std::filesystem::create_directories(folder);
  int number = 0;
  for (const Input& sample : chosen->samples()) {
    const Blob data = abbreviate(sample);
    std::ofstream(folder / ("sample-" + std::to_string(number++)), std::ios::binary)
        .write(reinterpret_cast<const char*>(data.data()), std::ssize(data));
    Input input = expand(data);
    check(input == sample, "abbreviation changed a sample");
    must("a sample was refused", [&] { chosen->run(input); });
  }
}

// Parameters are repeated within an input and must agree, so this changes each copy of a field.
void mutate_copies(std::span<std::uint8_t> data, std::size_t at) {
  constexpr std::size_t kWindow = 12;
  if (data.size() < kWindow) return;
  const auto window = data.subspan(at % (data.size() - kWindow + 1), kWindow);
  const std::vector before(window.begin(), window.end());
  std::vector after = before;
  LLVMFuzzerMutate(after.data(), kWindow, kWindow);
  while (const auto found = std::ranges::search(data, before)) {
    std::ranges::copy(after, found.begin());
    data = {found.end(), data.end()};
  }
}

// Python decodes a message as UTF-8. A party's name may take it past ASCII.
bool is_printable(const std::string& text) {
  static const std::locale utf8("C.UTF-8");
  const auto& decoder = std::use_facet<std::codecvt<wchar_t, char, std::mbstate_t>>(utf8);
  std::wstring wide(text.size(), L' ');
  std::mbstate_t state{};
  const char* const end = text.data() + text.size();
  const char* read = nullptr;
  wchar_t* written = nullptr;
  decoder.in(state, text.data(), end, read, wide.data(), wide.data() + wide.size(), written);
  return read == end &&
         std::ranges::all_of(wide, [](wchar_t c) { return (c >= L' ' && c <= L'~') || c >= 0xa0; });
}

}  // namespace

void check(bool condition, const char* problem) {
  if (condition) return;
  std::cerr << "FAILED: " << problem << "\nThe last refusal: " << last_refusal << '\n';
  std::abort();
}

bool succeeds(const std::function<void()>& step) {
  try {
    step();
    return true;
  } catch (const Error& problem) {
    last_refusal = problem.what();
  } catch (const std::invalid_argument& problem) {
    last_refusal = problem.what();
  } catch (const std::exception& problem) {
    check(false, problem.what());
  }
  check(is_printable(last_refusal), "a message is not printable");
  return false;
}

extern "C" int LLVMFuzzerInitialize(const int* count, char*** values) {
  const std::span arguments(*values, static_cast<std::size_t>(*count));
  for (const Target* target :
       {&kKeys, &kBlocks, &kSums, &kResults, &kOpenFhe, &kSql, &kLabels, &kThreshold}) {
    if (target->name == option(arguments, "--target=")) chosen = target;
  }
  check(chosen != nullptr, "pass --target=NAME, with a name from docs/development/fuzzing.md");
  if (const auto folder = option(arguments, "--samples="); !folder.empty()) write_samples(folder);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  Input input = expand(std::as_bytes(std::span(data, size)));
  succeeds([&] { chosen->run(input); });
  return 0;
}

// Most fields have a fixed place, so half of the mutations leave the length alone.
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t most, unsigned seed) {
  if (seed % 2 == 0) return LLVMFuzzerMutate(data, size, most);
  mutate_copies({data, size}, seed / 2);
  return size;
}

}  // namespace hecache::fuzz
