// What a database returns to the owner: numbers with their scale, and weights.
#include <utility>

#include "fuzz/samples.hpp"
#include "fuzz/target.hpp"
#include "fuzz/use.hpp"
#include "hecache/sql/blob.hpp"
#include "hecache/wire/blob_format.hpp"
#include "hecache/wire/envelope.hpp"

namespace hecache::fuzz {
namespace {

std::vector<Input> result_samples() {
  std::vector<Input> samples;
  for (const char* name : {"block", "weights", "wide-weights"}) {
    samples.push_back({frozen(std::string("v1/blobs/") + name)});
  }
  samples.push_back({to_blob(sql::to_blob(Context{}, {Family::kDecimal, 1, 100, -5, {}}, {}))});
  for (const Blob& blob : sample_blobs()) {
    samples.push_back({blob});
    Numbers numbers = wire::read_numbers(blob);
    multiply(numbers, {Integer(-3) << 70, 7});
    add(numbers, wire::read_numbers(blob));
    samples.push_back({to_blob(sql::to_blob(numbers))});
  }
  return samples;
}

Blob weights_again(Bytes data) {
  return to_bytes([&](Writer& writer) { wire::write_weights(writer, wire::read_weights(data)); });
}

// A clear integer may be stored wider than it has to be, so only a second writing has to be equal.
void run_results(Input& input) {
  Blob& data = input.front();
  reseal(data);
  if (wire::open_envelope(data).header.kind == wire::Kind::kWeights) {
    wire::read_weights(data);
    must("weights cannot be written again", [&] {
      const Blob written = weights_again(data);
      check(weights_again(written) == written, "weights change when they are written");
    });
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
