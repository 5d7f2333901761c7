//go:build wasip1

package windlassshim

// Some clients, such as pgx, look a name up and then dial its address. Go's resolver speaks only DNS, so it is given a
// server that asks the host.

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"net"
	"strings"
	"sync"
	"time"
)

// namesByAddress remembers which name an address was looked up for, since the host judges the name.
var namesByAddress sync.Map

func init() {
	net.DefaultResolver.Dial = func(ctx context.Context, _, _ string) (net.Conn, error) {
		return &nameServer{ctx: ctx}, nil
	}
}

func addressesOf(ctx context.Context, name string) (addresses []net.IP, err error) {
	answer := openChannel(func(token uint64) uint32 { return hostLookUp(token, name) })
	defer answer.close()
	message, err := answer.receive(ctx)
	if err == nil {
		err = json.Unmarshal(message, &addresses)
	}
	for _, address := range addresses {
		namesByAddress.Store(address.String(), name)
	}
	return addresses, err
}

// A nameServer answers one query, framed as over TCP.
type nameServer struct {
	net.Conn // nil: the resolver needs only the methods below
	ctx      context.Context
	answer   bytes.Buffer
}

func (*nameServer) Close() error                    { return nil }
func (*nameServer) SetDeadline(time.Time) error     { return nil }
func (s *nameServer) Read(into []byte) (int, error) { return s.answer.Read(into) }

func (s *nameServer) Write(framed []byte) (int, error) {
	const header, typeA, typeAAAA = 12, 1, 28
	query, end := framed[2:], header
	var labels []string
	for ; query[end] != 0; end += int(query[end]) + 1 {
		labels = append(labels, string(query[end+1:end+1+int(query[end])]))
	}
	size := map[uint16]int{typeA: net.IPv4len, typeAAAA: net.IPv6len}[binary.BigEndian.Uint16(query[end+1:])]
	if size == 0 {
		return 0, errors.New("a Windlass plugin can look up only addresses")
	}
	addresses, err := addressesOf(s.ctx, strings.Join(labels, "."))
	if err != nil {
		return 0, err
	}
	// The query's ID, the flags of a recursive answer, one question, and then that question.
	reply := append([]byte{query[0], query[1], 0x81, 0x80, 0, 1, 0, 0, 0, 0, 0, 0}, query[header:end+5]...)
	for _, address := range addresses {
		if v4 := address.To4(); v4 != nil {
			address = v4
		}
		if len(address) == size && reply[7] < 255 {
			reply[7]++
			// A pointer to the question's name, its type and class, no time to live, and the address.
			reply = append(append(reply, 0xc0, header), query[end+1:end+5]...)
			reply = append(append(reply, 0, 0, 0, 0, 0, byte(size)), address...)
		}
	}
	s.answer.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(reply))), reply...))
	return len(framed), nil
}
