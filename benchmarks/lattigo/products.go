package main

import (
	"math"
	"math/big"

	"github.com/tuneinsight/lattigo/v6/core/rlwe"
	"github.com/tuneinsight/lattigo/v6/ring"
	"github.com/tuneinsight/lattigo/v6/schemes/bgv"
)

const (
	// A product needs more than the 106 bits of modulus that half this ring size allows.
	productLogN = 13
	productN    = 1 << productLogN
	// No quantity of TPC-H is higher.
	mostQuantity = 50
)

// Each set-up encrypts the prices and the quantities. What it returns multiplies the ciphertexts and
// decrypts the total. Neither relinearizes: products are added as they are, and decrypted with s².
var productSetups = map[string]func(cents, quantities []uint64) func() uint64{
	"products-tuned":    inCoefficients,
	"products-standard": inSlots,
}

func productRows(values []uint64, start int) []uint64 {
	return values[start:min(start+productN, len(values))]
}

// inCoefficients reverses the quantities, so that the last coefficient of a block's product is its
// dot product. The server then needs no transform, and just four multiplications a row and a prime.
// The other coefficients show the key holder more than the total, and no row can be filtered out.
func inCoefficients(cents, quantities []uint64) func() uint64 {
	// Two primes of 61 bits hold the total and the noise of this many blocks.
	const blocksPerSum = 64
	parameters := must(rlwe.NewParametersFromLiteral(rlwe.ParametersLiteral{
		LogN: productLogN, Q: []uint64{0x1fffffffffe00001, 0x1fffffffffc80001},
		Xs: ring.Ternary{P: 0.5}, NTTFlag: true,
	}))
	secret, public := rlwe.NewKeyGenerator(parameters).GenKeyPairNew()
	encryptor, decryptor := rlwe.NewEncryptor(parameters, public), rlwe.NewDecryptor(parameters, secret)
	r, plain := parameters.RingQ(), rlwe.NewPlaintext(parameters)

	// Each factor's noise is multiplied by the other factor. Its scale keeps six standard deviations
	// of that below a quarter.
	margin := uint64(24 * 3.2 * math.Sqrt(productN) * math.Sqrt(blocksPerSum*productN))
	priceScale, quantityScale := margin*mostQuantity, margin*mostCents
	encrypt := func(values []uint64, scale uint64, reversed bool) *rlwe.Ciphertext {
		plain.Value.Zero()
		for i, value := range values {
			if reversed {
				i = productN - 1 - i
			}
			for _, residues := range plain.Value.Coeffs {
				residues[i] = value
			}
		}
		r.MulScalar(plain.Value, scale, plain.Value)
		r.NTT(plain.Value, plain.Value)
		return must(encryptor.EncryptNew(plain))
	}
	var left, right []*rlwe.Ciphertext
	for start := 0; start < len(cents); start += productN {
		left = append(left, encrypt(productRows(cents, start), priceScale, false))
		block := encrypt(productRows(quantities, start), quantityScale, true)
		for _, poly := range block.Value {
			r.MForm(poly, poly)
		}
		right = append(right, block)
	}

	scale := new(big.Int).SetUint64(priceScale)
	scale.Mul(scale, new(big.Int).SetUint64(quantityScale))
	sum := rlwe.NewCiphertext(parameters, 2)
	return func() (total uint64) {
		for first := 0; first < len(left); first += blocksPerSum {
			for _, poly := range sum.Value {
				poly.Zero()
			}
			for b := first; b < min(first+blocksPerSum, len(left)); b++ {
				for i, x := range left[b].Value {
					for j, y := range right[b].Value {
						r.MulCoeffsMontgomeryThenAdd(x, y, sum.Value[i+j])
					}
				}
			}
			decryptor.Decrypt(sum, plain)
			r.INTT(plain.Value, plain.Value)
			total += lastCoefficient(r, plain.Value, scale)
		}
		return total
	}
}

// inSlots uses Lattigo's own BGV evaluator. The key holder adds up the slots, which spares the
// rotations.
func inSlots(cents, quantities []uint64) func() uint64 {
	parameters := must(bgv.NewParametersFromLiteral(bgv.ParametersLiteral{
		LogN: productLogN, LogQ: []int{60, 60}, PlaintextModulus: 0xffffe80001,
	}))
	secret, public := rlwe.NewKeyGenerator(parameters).GenKeyPairNew()
	encryptor, decryptor := rlwe.NewEncryptor(parameters, public), rlwe.NewDecryptor(parameters, secret)
	encoder, evaluator := bgv.NewEncoder(parameters), bgv.NewEvaluator(parameters, nil)
	plain := bgv.NewPlaintext(parameters, parameters.MaxLevel())

	encrypt := func(values []uint64) (blocks []*rlwe.Ciphertext) {
		for start := 0; start < len(values); start += productN {
			check(encoder.Encode(productRows(values, start), plain))
			blocks = append(blocks, must(encryptor.EncryptNew(plain)))
		}
		return blocks
	}
	left, right := encrypt(cents), encrypt(quantities)

	sum := bgv.NewCiphertext(parameters, 2, parameters.MaxLevel())
	slots := make([]uint64, productN)
	return func() (total uint64) {
		check(evaluator.Mul(left[0], right[0], sum))
		for b := 1; b < len(left); b++ {
			check(evaluator.MulThenAdd(left[b], right[b], sum))
		}
		decryptor.Decrypt(sum, plain)
		check(encoder.Decode(plain, slots))
		for _, slot := range slots {
			total += slot
		}
		return total
	}
}
