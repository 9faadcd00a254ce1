// All that a party of a shared key reads. Its peer's secrets and residues are zeros.
#include <algorithm>
#include <array>
#include <cstdint>

#include "fuzz/target.hpp"
#include "hecache/columns/factored_sum.hpp"
#include "hecache/threshold/answer.hpp"
#include "hecache/threshold/files.hpp"
#include "hecache/threshold/opening.hpp"
#include "hecache/wire/column_format.hpp"
#include "hecache/wire/key_format.hpp"

namespace hecache::fuzz {
namespace {

using threshold::Party;
using threshold::Share;

void put_zeros(Writer& writer, std::size_t count) {
  std::ranges::fill(writer.reserve(count), std::byte{0});
}

Blob blob_of(const SecretBuffer<std::byte>& data) { return {data.begin(), data.end()}; }

// Party "a" of three, which has made its offer to the hollow "b" and "c".
struct Ceremony {
  explicit Ceremony(std::size_t needed)
      : group(std::make_shared<bgv::Scheme>(Ring::with_bits(4096, std::array{45U, 45U}), 257),
              {"a", "b", "c"}, needed),
        joined(*with_zero_seed()),
        offered(joined) {
    const Polynomial zero = group.ring().zero(group.ring().size());
    const auto put_halves = [&](Writer& writer) {
      for (int half = 0; half < 2; ++half)
        group.ring().write_polynomial(writer, zero, zero.width());
    };
    hellos.push_back(joined.hello());
    for (const std::size_t party : {1U, 2U}) {
      const auto promise = threshold::hash_of("hecache commitment 1", [&](Writer& writer) {
        writer.put<KeyId>(group.id());
        writer.put<std::uint8_t>(static_cast<std::uint8_t>(party));
        put_halves(writer);
      });
      hellos.push_back(message(wire::Kind::kHello, party, [&](Writer& writer) {
        writer.put<threshold::Digest>(promise);
        put_zeros(writer, 4 * kReadingLimbBytes);
      }));
    }
    offers.push_back(offered.offer(views(hellos)));
    // This party's own offer has the digest, and letters of the right form.
    const Bytes fields = threshold::receive(wire::Kind::kOffer, views(offers)).front().fields;
    const std::size_t letters = sizeof(threshold::Digest) + to_bytes(put_halves).size();
    Blob hollow(fields.begin(), fields.end());
    std::ranges::fill(std::span(hollow).first(letters).subspan(sizeof(threshold::Digest)),
                      std::byte{0});
    for (Reader reader{Bytes(hollow).subspan(letters)}; reader.remaining() != 0;) {
      if (reader.bytes(reader.get<std::uint32_t>()).size() < 2 * kReadingLimbBytes) continue;
      const auto read = std::span(hollow).first(hollow.size() - reader.remaining());
      std::ranges::fill(read.last(2 * kReadingLimbBytes), std::byte{0});
    }
    for (const std::size_t party : {1U, 2U}) {
      offers.push_back(message(wire::Kind::kOffer, party, [&](Writer& out) { out.bytes(hollow); }));
    }
  }

  [[nodiscard]] std::shared_ptr<Party> with_zero_seed() const {
    const Blob state = to_bytes([&](Writer& writer) {
      group.write(writer);
      put_zeros(writer, 1 + sizeof(Seed));
    });
    Reader reader(state);
    return Party::read(reader);
  }

  [[nodiscard]] Blob message(wire::Kind kind, std::size_t party,
                             const threshold::Fields& fields) const {
    return threshold::write_message(kind, group.id(), group.names()[party], fields);
  }

  [[nodiscard]] Share share(std::size_t party) const {
    SecretBuffer<Seed> seeds(group.pieces_of(1U << party).size() * group.holders());
    seeds.wipe();
    const Polynomial zero = group.ring().zero(group.ring().size());
    return {group, party, {}, zero, zero, std::move(seeds)};
  }

  static std::vector<Bytes> views(const std::vector<Blob>& blobs) {
    return {blobs.begin(), blobs.end()};
  }

  static constexpr std::size_t kReadingLimbBytes = 4096 * 50 / 8;
  threshold::Group group;
  Party joined;
  Party offered;
  std::vector<Blob> hellos;
  std::vector<Blob> offers;
};

// Only the first has private parts in its offers.
const std::array<Ceremony, 2>& ceremonies() {
  static const std::array all{Ceremony(2), Ceremony(3)};
  return all;
}

// Two factored sums of a block of zeros, and that block.
std::vector<Store> hollow_answer(const Share& share) {
  const auto& scheme = *share.group().scheme();
  auto rows = scheme.blank(1);
  rows->bounds.value = 1;
  rows->c0 = scheme.ring().zero(3);
  rows->c1 = scheme.ring().zero(scheme.ring().size());
  const auto block = std::make_shared<Block>();
  block->count = 3;
  block->parts.push_back({std::move(rows), 0});
  const Store store(share.public_key()->context(), {block});
  static constexpr std::array<std::int64_t, 3> kGroups{0, 1, 1};
  static constexpr std::array<std::int64_t, 1> kOnce{1};
  const SumTerm term{{&store, {nullptr, 0, 3}}, kOnce};
  Job job;
  return {factored_sums({&term, 1}, {kGroups, 2}, job), store};
}

Blob part_of(const Share& share, std::span<const Store> stores) {
  Job job;
  return threshold::decrypt_part(share, stores, {}, std::span(share.group().names()).first(2), job);
}

std::vector<Input> threshold_samples() {
  std::vector<Input> samples;
  for (const Ceremony& each : ceremonies()) {
    for (const Blob& blob :
         {each.hellos[1], each.offers[1], blob_of(threshold::write_file(each.joined)),
          blob_of(threshold::write_file(each.offered)),
          blob_of(threshold::write_file(each.share(1)))}) {
      samples.push_back({blob});
    }
  }
  const Share share = ceremonies()[0].share(1);
  const std::vector<Store> stores = hollow_answer(share);
  samples.push_back({part_of(share, stores)});
  for (const Store& store : stores) {
    samples.push_back(
        {to_bytes([&](Writer& writer) { wire::write_column(writer, {}, std::array{&store}); })});
  }
  const Polynomial& zero = share.public_key()->b();
  samples.push_back(
      {blob_of(wire::write_key(rlwe::PublicKey(share.group().scheme(), zero, zero, {3, {}})))});
  return samples;
}

void open_answer(const std::vector<Store>& stores) {
  const std::array shares{ceremonies()[0].share(0), ceremonies()[0].share(1)};
  for (const Store& store : stores) {
    Buffer<bool> singles(store.size());
    threshold::find_single_rows(*shares[0].public_key(), store, singles.span());
  }
  const std::vector parts{part_of(shares[0], stores), part_of(shares[1], stores)};
  threshold::combine(stores, {}, Ceremony::views(parts));
}

void run_threshold(Input& input) {
  Blob& data = input.front();
  // A second string leaves the frame as the fuzzer made it.
  if (input.size() == 1) reseal(data);
  const wire::Header header = wire::open_envelope(data).header;
  const Ceremony& own = ceremonies()[header.key_id == ceremonies()[1].group.id() ? 1 : 0];
  if (header.kind == wire::Kind::kHello) {
    Party(own.joined).offer(std::array<Bytes, 3>{own.hellos[0], data, own.hellos[2]});
  } else if (header.kind == wire::Kind::kOffer) {
    const bool finished = succeeds([&] {
      Party(own.offered).finish(std::array<Bytes, 3>{own.offers[0], data, own.offers[2]});
    });
    check(!finished || own.group.holders() == 1, "a hollow private part was opened");
    check(finished || own.group.holders() > 1 || data != own.offers[1], "an offer was refused");
  } else if (header.kind == wire::Kind::kPart) {
    const Share share = own.share(0);
    const std::vector<Store> stores = hollow_answer(share);
    threshold::combine(stores, {}, std::array<Bytes, 2>{data, part_of(share, stores)});
  } else if (header.kind == wire::Kind::kColumn) {
    open_answer(wire::read_column(data).stores);
  } else if (header.kind != wire::Kind::kLockedKey) {
    const threshold::KeyFile file = threshold::read_file(data);
    if (const auto* party = std::get_if<std::shared_ptr<Party>>(&file)) {
      check(blob_of(threshold::write_file(**party)) == data, "a party is written otherwise");
    } else if (const auto* share = std::get_if<std::shared_ptr<Share>>(&file)) {
      check(blob_of(threshold::write_file(**share)) == data, "a share is written otherwise");
    } else if (const Key& key = *std::get<0>(file); rlwe::is_shared(key)) {
      check(blob_of(wire::write_key(key)) == data, "a shared key is written otherwise");
    }
  }
}

}  // namespace

const Target kThreshold{"threshold", threshold_samples, run_threshold};

}  // namespace hecache::fuzz
