package main

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"math/big"

	"github.com/tuneinsight/lattigo/v6/core/rlwe"
	"github.com/tuneinsight/lattigo/v6/ring"
)

const (
	logN = 12
	n    = 1 << logN
	// No price of TPC-H is higher.
	mostCents = 10_500_000
)

type setup struct {
	// Each prime is 1 modulo 2n. At this ring size, 128-bit security allows 106 bits in all.
	primes []uint64
	// The share of coefficients that are not zero, in the secret and in each encryption's mask.
	density float64
	// How many blocks are added into one ciphertext of the answer.
	blocksPerSum int
	// Whether to encrypt with package ring's calls in place of rlwe.Encryptor.
	ringCalls bool
}

var setups = map[string]setup{
	// One prime halves the arithmetic, but its 61 bits hold the total and noise of only 32 blocks.
	// Lattigo samples a density of a half fastest, and the 45 unused bits of modulus far outweigh
	// the 5% of entropy that this costs.
	"tuned": {[]uint64{0x1fffffffffe00001}, 0.5, 32, true},
	// Like hecache, this has two primes and a uniform ternary secret, and answers in one ciphertext.
	"standard": {[]uint64{0x3ffffffffd6001, 0x7fffffffe0001}, 2.0 / 3, 1 << 16, false},
}

// A column holds n values in the coefficients of each ciphertext, multiplied by a scale as in BFV.
// Its ciphertexts stay transformed, and they and all buffers are allocated before any timing.
type column struct {
	setup
	ring      *ring.Ring
	scale     *big.Int
	scales    []uint64 // The scale modulo each prime, in Montgomery form.
	public    *rlwe.PublicKey
	encryptor *rlwe.Encryptor
	decryptor *rlwe.Decryptor
	ternary   ring.Sampler
	gaussian  ring.Sampler
	blocks    []*rlwe.Ciphertext
	total     *rlwe.Ciphertext
	plain     *rlwe.Plaintext
	scratch   ring.Poly
	integers  []uint64
}

func newColumn(s setup, rows int) *column {
	parameters := must(rlwe.NewParametersFromLiteral(rlwe.ParametersLiteral{
		LogN: logN, Q: s.primes, Xs: ring.Ternary{P: s.density}, NTTFlag: true,
	}))
	secret, public := rlwe.NewKeyGenerator(parameters).GenKeyPairNew()
	r, random := parameters.RingQ(), newKeystream()
	c := &column{
		setup:     s,
		ring:      r,
		public:    public,
		encryptor: rlwe.NewEncryptor(parameters, public),
		decryptor: rlwe.NewDecryptor(parameters, secret),
		ternary:   must(ring.NewSampler(random, r, parameters.Xs(), false)),
		gaussian:  must(ring.NewSampler(random, r, parameters.Xe(), false)),
		total:     rlwe.NewCiphertext(parameters, 1),
		plain:     rlwe.NewPlaintext(parameters),
		scratch:   r.NewPoly(),
		integers:  make([]uint64, n),
	}
	c.scale = new(big.Int).Div(r.Modulus(), big.NewInt(int64(s.blocksPerSum)*n*mostCents+1))
	for _, prime := range r.SubRings {
		residue := new(big.Int).Mod(c.scale, new(big.Int).SetUint64(prime.Modulus)).Uint64()
		c.scales = append(c.scales, ring.MForm(residue, prime.Modulus, prime.BRedConstant))
	}
	for start := 0; start < rows; start += n {
		c.blocks = append(c.blocks, rlwe.NewCiphertext(parameters, 1))
	}
	return c
}

// A keystream is AES-256 in counter mode, which is faster than either of Lattigo's generators.
type keystream struct{ cipher.Stream }

func newKeystream() keystream {
	key := make([]byte, 32)
	must(rand.Read(key))
	return keystream{cipher.NewCTR(must(aes.NewCipher(key)), make([]byte, aes.BlockSize))}
}

func (k keystream) Read(bytes []byte) (int, error) {
	clear(bytes)
	k.XORKeyStream(bytes, bytes)
	return len(bytes), nil
}

func rowsOf[T any](values []T, block int) []T {
	return values[block*n : min((block+1)*n, len(values))]
}

func (c *column) loadCents(prices []float64) {
	cents := c.integers[:len(prices)]
	for i, price := range prices {
		cents[i] = uint64(int64(price*100 + 0.5))
	}
	clear(c.integers[len(prices):])
}

func (c *column) encrypt(prices []float64) {
	for b, block := range c.blocks {
		c.loadCents(rowsOf(prices, b))
		if c.ringCalls {
			c.encryptWithRing(block)
			continue
		}
		for j, prime := range c.ring.SubRings {
			prime.MulScalarMontgomery(c.integers, c.scales[j], c.plain.Value.Coeffs[j])
		}
		c.ring.NTT(c.plain.Value, c.plain.Value)
		check(c.encryptor.Encrypt(c.plain, block))
	}
}

// encryptWithRing computes what rlwe.Encryptor does, with three transforms in place of four: the
// values join the first error before it is transformed.
func (c *column) encryptWithRing(block *rlwe.Ciphertext) {
	c.ternary.Read(c.scratch)
	c.ring.NTTLazy(c.scratch, c.scratch)
	for half, poly := range block.Value {
		c.gaussian.Read(poly)
		if half == 0 {
			for j, prime := range c.ring.SubRings {
				prime.MulScalarMontgomeryThenAdd(c.integers, c.scales[j], poly.Coeffs[j])
			}
		}
		// The lazy transform leaves residues below 6q. With the product they stay below 8q < 2^64.
		c.ring.NTTLazy(poly, poly)
		c.ring.MulCoeffsMontgomeryLazyThenAddLazy(c.scratch, c.public.Value[half].Q, poly)
		c.ring.Reduce(poly, poly)
	}
}

// sum returns the decrypted total of the rows whose mask byte is 1.
//
// A block's mask w, reversed, is X^(n-1) w(1/X). The last coefficient of its product with the block
// is the block's total.
func (c *column) sum(mask []byte) (total uint64) {
	for first := 0; first < len(c.blocks); first += c.blocksPerSum {
		c.total.Value[0].Zero()
		c.total.Value[1].Zero()
		for b, block := range c.blocks[first:min(first+c.blocksPerSum, len(c.blocks))] {
			chosen := rowsOf(mask, first+b)
			reversed := (*[n]uint64)(c.integers)
			clear(reversed[:n-len(chosen)])
			for i, bit := range chosen {
				reversed[(n-1-i)&(n-1)] = uint64(bit)
			}
			for j, prime := range c.ring.SubRings {
				prime.NTTLazy(c.integers, c.scratch.Coeffs[j])
			}
			for half, poly := range c.total.Value {
				c.ring.MulCoeffsMontgomeryThenAdd(c.scratch, block.Value[half], poly)
			}
		}
		for _, poly := range c.total.Value {
			// Each product divided by 2^64, since neither factor was in Montgomery form.
			c.ring.MForm(poly, poly)
		}
		c.decrypt(c.total)
		total += lastCoefficient(c.ring, c.plain.Value, c.scale)
	}
	return total
}

func (c *column) decrypt(block *rlwe.Ciphertext) {
	c.decryptor.Decrypt(block, c.plain)
	c.ring.INTT(c.plain.Value, c.plain.Value)
}

// lastCoefficient joins the residues of the plaintext's last coefficient and rounds off the noise.
func lastCoefficient(r *ring.Ring, plain ring.Poly, scale *big.Int) uint64 {
	for _, residues := range plain.Coeffs {
		residues[0] = residues[r.N()-1]
	}
	joined := []*big.Int{new(big.Int)}
	r.PolyToBigint(plain, r.N(), joined)
	value := joined[0].Add(joined[0], new(big.Int).Rsh(scale, 1))
	return value.Mod(value, r.Modulus()).Div(value, scale).Uint64()
}

// countCorrect counts the rows that decrypt to their price and the same small noise in every prime.
func (c *column) countCorrect(prices []float64) (correct int) {
	// Fresh noise has a standard deviation below 2^8.
	const mostNoise = 1 << 12
	for b, block := range c.blocks {
		c.loadCents(rowsOf(prices, b))
		c.decrypt(block)
		noise := c.plain.Value
		for j, prime := range c.ring.SubRings {
			prime.MulScalarMontgomery(c.integers, c.scales[j], c.scratch.Coeffs[j])
		}
		c.ring.Sub(noise, c.scratch, noise)
		c.ring.AddScalar(noise, mostNoise, noise)
		for i := range rowsOf(prices, b) {
			small := noise.Coeffs[0][i] < 2*mostNoise
			for _, residues := range noise.Coeffs[1:] {
				small = small && residues[i] == noise.Coeffs[0][i]
			}
			if small {
				correct++
			}
		}
	}
	return correct
}
