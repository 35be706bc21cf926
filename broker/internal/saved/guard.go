package saved

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/attesa-mqtt/attesa/broker/internal/route"
	"github.com/attesa-mqtt/attesa/internal/base/varint"
	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// With flagGuard, a queued message's flags are followed by unsigned varints: when it was
// published in Unix milliseconds, the count of lapses then, the number of its fences, and those.
const flagGuard = 4

func appendGuard(out []byte, g *route.Guard) []byte {
	out = binary.AppendUvarint(out, uint64(g.Published.UnixMilli()))
	out = binary.AppendUvarint(out, g.Lapses)
	out = binary.AppendUvarint(out, uint64(len(g.Holding)))
	for _, fence := range g.Holding {
		out = binary.AppendUvarint(out, uint64(fence))
	}
	return out
}

func readGuard(in *varint.Reader) *route.Guard {
	g := &route.Guard{Published: time.UnixMilli(int64(in.Number())), Lapses: in.Number()}
	for left := in.Number(); left > 0 && !in.Short; left-- {
		g.Holding = append(g.Holding, wire.Fence(in.Number()))
	}
	return g
}

// expireIfClockWentBack is for a board that boots without the time. Its commands
// have an unknown age, and would otherwise last until the clock is set.
func expireIfClockWentBack(m *route.Message) {
	if m.Guard != nil && !m.Expires.IsZero() && time.Until(m.Guard.Published) > time.Second {
		m.Expires = time.Now()
	}
}

// lapses have the number of each lapsed fence, by its digits.
const lapses = store.Kind[uint64](store.LapseSpace)

// AddLapse records what [route.Lapses.Add] did.
func AddLapse(b *store.Batch, fence wire.Fence, number uint64, forgotten wire.Fence) {
	lapses.Put(b, fence.String(), number)
	if forgotten != 0 {
		lapses.Delete(b, forgotten.String())
	}
}

// Lapses returns the numbers of the lapsed fences that the store had.
func Lapses(contents *store.Contents) (map[wire.Fence]uint64, error) {
	records, err := lapses.Load(contents)
	numbers := make(map[wire.Fence]uint64, len(records))
	for name, number := range records {
		fence, ok := wire.ParseFence(name)
		if !ok {
			return nil, fmt.Errorf("data_dir: %q is recorded as a fence", name)
		}
		numbers[fence] = number
	}
	return numbers, err
}
