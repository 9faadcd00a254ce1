// Command lattigo times Lattigo on the headline jobs, for benchmarks/native.py.
//
// Its argument names a set-up. Its input starts with the number of rows as a uint64, a float64 price
// for each row and a mask byte for each row, all little-endian. Each line after that names a job,
// which runs once. The reply to "encrypt" is the seconds taken and the number of rows that decrypt
// correctly. The reply to "sum" is the seconds taken and the total of the chosen rows in cents.
//
// Under a set-up of products.go, each byte is a quantity, which is encrypted too. The only job is
// then "sum", and its total is that of price times quantity.
package main

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"log"
	"os"
	"runtime"
	"runtime/debug"
	"time"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 || (setups[os.Args[1]].primes == nil && productSetups[os.Args[1]] == nil) {
		log.Fatal("usage: lattigo [products-]tuned|[products-]standard")
	}
	runtime.GOMAXPROCS(1)

	input := bufio.NewReader(os.Stdin)
	var rows uint64
	check(binary.Read(input, binary.LittleEndian, &rows))
	prices, mask := make([]float64, rows), make([]byte, rows)
	check(binary.Read(input, binary.LittleEndian, prices))
	check(binary.Read(input, binary.LittleEndian, mask))
	var column *column
	var sum func() uint64
	if encrypt := productSetups[os.Args[1]]; encrypt != nil {
		cents, quantities := make([]uint64, rows), make([]uint64, rows)
		for i, price := range prices {
			cents[i], quantities[i] = uint64(price*100+0.5), uint64(mask[i])
		}
		sum = encrypt(cents, quantities)
	} else {
		column = newColumn(setups[os.Args[1]], len(prices))
		sum = func() uint64 { return column.sum(mask) }
	}

	// Garbage is collected between jobs, where it is not timed.
	debug.SetGCPercent(-1)
	for jobs := bufio.NewScanner(input); jobs.Scan(); {
		runtime.GC()
		start := time.Now()
		switch job := jobs.Text(); {
		case job == "encrypt" && column != nil:
			column.encrypt(prices)
			seconds := time.Since(start).Seconds()
			fmt.Println(seconds, column.countCorrect(prices))
		case job == "sum":
			total := sum()
			fmt.Println(time.Since(start).Seconds(), total)
		default:
			log.Fatalf("no job %q; choose encrypt or sum", job)
		}
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
