// Hidden rows and tokens. The first string is a key record or else a domain, and the others are the
// rows.
#include <algorithm>
#include <cstdint>

#include "fuzz/samples.hpp"
#include "fuzz/target.hpp"
#include "hecache/columns/hidden_rows.hpp"
#include "hecache/columns/sealed_rows.hpp"
#include "hecache/columns/token_cipher.hpp"
#include "hecache/wire/key_record.hpp"

namespace hecache::fuzz {
namespace {

struct Joined {
  Blob data;
  std::vector<std::int64_t> offsets{0};

  Joined() = default;
  explicit Joined(std::span<const Blob> strings) {
    for (const Blob& each : strings) {
      data.insert(data.end(), each.begin(), each.end());
      offsets.push_back(std::ssize(data));
    }
  }

  [[nodiscard]] Strings strings() const { return {data, offsets}; }
  StringsOut room() { return {data, offsets}; }
  void append_to(Input& input) const {
    const Strings all = strings();
    for (std::size_t i = 0; i < all.size(); ++i) input.emplace_back(all[i].begin(), all[i].end());
  }
};

const Input& label_values() {
  static const Input values{to_blob("ops"), {}, Blob(40)};
  return values;
}

Joined room_for(const Strings& values, std::size_t overhead) {
  Joined rows;
  rows.offsets.resize(values.size() + 1);
  lay_out_rows(values, {}, overhead, rows.offsets);
  rows.data.resize(static_cast<std::size_t>(rows.offsets.back()));
  return rows;
}

// The sample key with this id, or else a wrong one.
const SecretKey& key_named(const KeyId& id) {
  for (const auto& key : sample_keys()) {
    if (key->context().key_id == id) return *key;
  }
  return *sample_keys().front();
}

std::vector<Input> label_samples() {
  const Joined values(label_values());
  std::vector<Input> samples;
  Job job;
  for (const auto& key : sample_keys()) {
    std::vector<std::shared_ptr<const Key>> writers{key};
    if (key->context().scheme->tag() != SchemeTag::kFahe) writers.push_back(key->public_key());
    for (const auto& writer : writers) {
      Joined rows = room_for(values.strings(), kHiddenOverhead);
      Input sample{wire::hide_rows(*writer, values.strings(), {}, rows.room(), job)};
      rows.append_to(sample);
      samples.push_back(sample);
    }
  }
  Input sample{to_blob("dept")};
  Joined tokens = room_for(values.strings(), kTokenOverhead);
  TokenCipher(*sample_keys().front(), sample.front())
      .encrypt(values.strings(), TokenCipher::Use::kValues, tokens.room(), job);
  tokens.append_to(sample);
  samples.push_back(sample);
  return samples;
}

void check_ranks(const Strings& strings, std::span<const Blob> listed) {
  std::vector<std::int64_t> ranks(strings.size());
  std::vector<std::int64_t> examples(strings.size());
  Input distinct(listed.begin(), listed.end());
  std::ranges::sort(distinct);
  distinct.erase(std::ranges::unique(distinct).begin(), distinct.end());
  check(rank_strings(strings, ranks, examples) == distinct.size(), "strings are miscounted");
  for (std::size_t i = 0; i < listed.size(); ++i) {
    check(distinct.at(static_cast<std::size_t>(ranks[i])) == listed[i], "a rank is wrong");
  }
}

void run_labels(Input& input) {
  Blob& first = input.front();
  const auto listed = std::span(input).subspan(1);
  const Joined rows(listed);
  check_ranks(rows.strings(), listed);
  Joined values = rows;
  Job job;
  if (first.empty() || first[0] != std::byte{0x89}) {
    TokenCipher(*sample_keys().front(), first)
        .decrypt(rows.strings(), TokenCipher::Use::kValues, values.room(), job);
  } else {
    reseal(first);
    const SecretKey& key = key_named(wire::key_of_record(first));
    std::vector<std::int64_t> which;
    for (const Blob& row : listed) which.push_back(row.empty() ? -1 : 0);
    const Joined records(std::span(input).first(1));
    wire::reveal_rows(key, records.strings(), which, rows.strings(), values.room(), job);
  }
  Input opened;
  values.append_to(opened);
  for (const Blob& value : opened) {
    check(std::ranges::count(label_values(), value) == 1, "a value appears that nobody encrypted");
  }
}

}  // namespace

const Target kLabels{"labels", label_samples, run_labels};

}  // namespace hecache::fuzz
