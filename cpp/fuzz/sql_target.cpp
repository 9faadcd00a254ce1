// The loadable functions of both libraries. server.hpp describes an input.
#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <string>

#include "fuzz/samples.hpp"
#include "fuzz/server.hpp"
#include "fuzz/target.hpp"
#include "fuzz/use.hpp"
#include "hecache/schemes/bgv/bgv.hpp"
#include "hecache/schemes/ckks/ckks.hpp"
#include "hecache/sql/shelf.hpp"
#include "hecache/wire/blob_format.hpp"
#include "hecache/wire/envelope.hpp"
#include "hecache/wire/key_format.hpp"

namespace hecache::fuzz {
namespace {

Blob typed(char type, Bytes value) {
  Blob out(value.size() + 1, static_cast<std::byte>(type));
  std::ranges::copy(value, out.begin() + 1);
  return out;
}
Blob text(std::string_view value) { return typed('s', to_blob(value)); }
Blob real(double value) { return typed('r', std::as_bytes(std::span(&value, 1))); }
Blob integer(std::int64_t value) { return typed('i', std::as_bytes(std::span(&value, 1))); }

void add_evaluation_samples(std::vector<Input>& samples) {
  const Blob null = to_blob("n");
  samples.push_back({to_blob("he_version0")});
  samples.push_back({to_blob("he_weights1"), integer(0), integer(2), null, integer(2)});
  samples.push_back({to_blob("he_weights3"), integer(1), text("0.07"), real(-1.5), text("0"),
                     text("1/3"), text("-1e30"), integer(1), integer(INT64_MIN), real(1e-300)});
  samples.push_back({to_blob("he_group_weights3"), integer(9), integer(1), text("1/3"), integer(2),
                     text("0"), real(-1e30), integer(9), integer(1), text("0.07")});
  for (const Blob& raw : sample_blobs()) {
    const Blob blob = typed('s', raw);
    samples.push_back({to_blob("he_add2"), blob, blob});
    samples.push_back({to_blob("he_multiply3"), blob, text("-2.50"), real(0.1)});
    samples.push_back({to_blob("he_sum1"), blob, null, blob});
    Input weighted{to_blob("he_weighted_sum2")};
    const std::string last = std::to_string(wire::read_numbers(raw).scale.count - 1);
    for (const char* weight : {"-0.07", "1e25"}) {
      const Input call{to_blob("he_weights2"), text("0"), text("3"), text(last), text(weight)};
      weighted.insert(weighted.end(), {blob, typed('s', call_function(call).front())});
    }
    samples.push_back(weighted);
    if (wire::open_envelope(raw).header.scheme != SchemeTag::kBgv) continue;
    const Input map{to_blob("he_group_weights2"),
                    integer(7),
                    weighted[2],
                    text("2"),
                    integer(0),
                    integer(0),
                    weighted[4]};
    const Blob mapped = typed('s', call_function(map).front());
    samples.push_back(map);
    samples.push_back({to_blob("he_group_sums2"), blob, mapped, null, mapped, blob, mapped});
  }
}

void add_encryption_samples(std::vector<Input>& samples) {
  const auto file = [](const std::shared_ptr<SecretKey>& key) {
    return typed('s', wire::write_key(*key->public_key()));
  };
  const Blob small = file(sample_keys().front());
  // The caches need more room than the other samples have.
  const auto ring = Ring::with_bits(8192, std::vector(4, 53U));
  const Blob bgv = file(key_for(std::make_shared<bgv::Scheme>(ring, (1ULL << 53U) - 111)));
  const Blob ckks = file(key_for(std::make_shared<ckks::Scheme>(ring, 94)));
  for (const std::string method : {"zero_pool", "rache", "astreche", "silcaz"}) {
    samples.push_back({to_blob("he_encrypt_" + method + "2"), bgv, text("-12")});
  }
  for (const std::string method : {"ckks", "fstreche", "silca", "smuche"}) {
    samples.push_back({to_blob("he_encrypt_" + method + "2"), ckks, real(2.25)});
  }
  samples.push_back({to_blob("he_encrypt_bgv2"), small, text("1e30")});
  samples.push_back({to_blob("he_fill_cache3"), text("zero_pool"), small, text("2")});
  samples.push_back({to_blob("he_clear_caches0")});
}

std::vector<Input> sql_samples() {
  std::vector<Input> samples;
  add_evaluation_samples(samples);
  add_encryption_samples(samples);
  return samples;
}

// Filling takes seconds unless the last argument is a short length.
bool is_slow_to_fill(const Input& input) {
  const auto named = [&](std::string_view name) { return input.front() == to_blob(name); };
  if (!named("he_fill_cache3")) return named("he_fill_cache2");
  if (input.size() != 4 || input[3].empty() || input[3][0] != std::byte{'s'}) return true;
  const auto is_digit = [](std::byte b) { return b >= std::byte{'0'} && b <= std::byte{'9'}; };
  const Bytes length = Bytes(input[3]).subspan(1);
  return length.size() > 1 && length.size() <= 5 && std::ranges::all_of(length, is_digit);
}

void run_sql(Input& input) {
  if (is_slow_to_fill(input)) return;
  // Each input starts with no cache, so that it fails alone as it did in the run.
  sql::clear_shelf();
  for (const Blob& result : call_function(input)) {
    if (result.front() != std::byte{0x89}) continue;
    Numbers numbers;
    GroupSums sums;
    must("a function's result cannot be read", [&] {
      const wire::Kind kind = wire::open_envelope(result).header.kind;
      if (kind == wire::Kind::kWeights) {
        wire::read_weights(result);
      } else if (kind == wire::Kind::kGroupWeights) {
        wire::read_group_weights(result);
      } else if (kind == wire::Kind::kGroupSums) {
        sums = wire::read_group_sums(result);
      } else {
        numbers = wire::read_numbers(result);
      }
    });
    for (const GroupSums::Term& term : sums.terms) succeeds([&] { decrypt(term.store); });
    for (Block& block : numbers.blocks) {
      succeeds([&] { decrypt({numbers.context, {std::make_shared<Block>(std::move(block))}}); });
    }
  }
}

}  // namespace

const Target kSql{"sql", sql_samples, run_sql};

}  // namespace hecache::fuzz
