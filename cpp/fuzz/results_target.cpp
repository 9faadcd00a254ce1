// What a database returns to the owner: numbers with their scale, weights, and both by group.
#include <utility>

#include "fuzz/samples.hpp"
#include "fuzz/target.hpp"
#include "fuzz/use.hpp"
#include "hecache/columns/factored_sum.hpp"
#include "hecache/sql/blob.hpp"
#include "hecache/wire/blob_format.hpp"
#include "hecache/wire/envelope.hpp"

namespace hecache::fuzz {
namespace {

Blob group_sums(const Blob& blob, std::uint32_t groups) {
  const auto numbers = std::make_shared<Numbers>(wire::read_numbers(blob));
  numbers->scale.offset = -7;
  GroupWeights weights;
  for (std::uint32_t group = 0; group < groups; ++group) {
    const auto slot = static_cast<std::uint32_t>(group % numbers->scale.count);
    weights.add(3 * group, {10, {slot}, {std::int64_t{group} * 2 - 3}, {}});
  }
  StreamingGroupSums stream;
  stream.add(numbers, std::move(weights));
  const GroupSums sums = std::move(stream).finish();
  return to_bytes([&](Writer& writer) { wire::write_group_sums(writer, sums); });
}

std::vector<Input> result_samples() {
  std::vector<Input> samples;
  for (const char* name : {"block", "weights", "wide-weights"}) {
    samples.push_back({frozen(std::string("v1/blobs/") + name)});
  }
  for (const char* name : {"weights", "wide-weights", "counts"}) {
    samples.push_back({frozen(std::string("v2/groups/") + name)});
  }
  samples.push_back({to_blob(sql::to_blob(Context{}, {Family::kDecimal, 1, 100, -5, {}}, {}))});
  for (const Blob& blob : sample_blobs()) {
    samples.push_back({blob});
    Numbers numbers = wire::read_numbers(blob);
    multiply(numbers, {Integer(-3) << 70, 7});
    add(numbers, wire::read_numbers(blob));
    samples.push_back({to_blob(sql::to_blob(numbers))});
    if (!can_factor(*numbers.context.scheme)) continue;
    // One group gives an explicit sum, and several a factored one.
    for (const std::uint32_t groups : {1U, 5U}) samples.push_back({group_sums(blob, groups)});
  }
  return samples;
}

// A clear integer may be stored wider than it has to be, so only a second writing has to be equal.
auto read_and_rewrite(Bytes data, const auto& read, const auto& write) {
  auto parsed = read(data);
  must("a blob cannot be written again", [&] {
    const Blob written = to_bytes([&](Writer& writer) { write(writer, parsed); });
    const auto again = read(written);
    check(to_bytes([&](Writer& writer) { write(writer, again); }) == written,
          "a blob changes when it is written");
  });
  return parsed;
}

void run_results(Input& input) {
  Blob& data = input.front();
  reseal(data);
  const wire::Kind kind = wire::open_envelope(data).header.kind;
  if (kind == wire::Kind::kWeights) {
    read_and_rewrite(data, wire::read_weights, wire::write_weights);
    return;
  }
  if (kind == wire::Kind::kGroupWeights) {
    read_and_rewrite(data, wire::read_group_weights, wire::write_group_weights);
    return;
  }
  if (kind == wire::Kind::kGroupSums) {
    const GroupSums sums = read_and_rewrite(data, wire::read_group_sums, wire::write_group_sums);
    for (const GroupSums::Term& term : sums.terms) succeeds([&] { decrypt(term.store); });
    return;
  }
  Numbers numbers = wire::read_numbers(data);
  must("numbers cannot be written again", [&] {
    const std::string written = sql::to_blob(numbers);
    check(sql::to_blob(wire::read_numbers(to_blob(written))) == written,
          "numbers change when they are written");
  });
  for (Block& block : numbers.blocks) {
    use({numbers.context, {std::make_shared<Block>(std::move(block))}});
  }
}

}  // namespace

const Target kResults{"results", result_samples, run_results};

}  // namespace hecache::fuzz
