//go:build wasip1

package windlassshim

import (
	"context"
	"io"
	"net"
)

// A channel is a stream of messages from the host, and for a connection also to it.
type channel struct {
	bell   bell
	handle uint32
	closed bool // guarded by abi
}

func openChannel(open func(token uint64) uint32) *channel {
	c := &channel{bell: newBell()}
	c.handle = open(c.bell.token)
	return c
}

// receive waits for the next message. The error at the end is io.EOF.
func (c *channel) receive(ctx context.Context) ([]byte, error) {
	for {
		rung := c.bell.next()
		if message, err := c.poll(); message != nil || err != nil {
			return message, err
		}
		select {
		case <-rung:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (c *channel) poll() ([]byte, error) {
	const nothing, message, ended = 0, 1, 2
	abi.Lock()
	defer abi.Unlock()
	if c.closed {
		return nil, net.ErrClosed
	}
	hostPeek(c.handle, result())
	switch tag() {
	case nothing:
		return nil, nil
	case message:
		return fetch(returned.words[1], func() { hostReceive(c.handle, result()) }), nil
	case ended:
		return nil, io.EOF
	default:
		return nil, returnedError(1)
	}
}

func (c *channel) send(message []byte) error {
	for {
		rung := c.bell.next()
		abi.Lock()
		closed := c.closed
		sent := !closed && hostSend(c.handle, lent(message))
		abi.Unlock()
		if closed {
			return net.ErrClosed
		}
		if sent {
			return nil
		}
		<-rung
	}
}

func (c *channel) close() {
	abi.Lock()
	defer abi.Unlock()
	if !c.closed {
		c.closed = true
		hostDropChannel(c.handle)
		c.bell.remove()
	}
}

// A channelReader reads the messages as one stream, and closes the channel at its end.
type channelReader struct {
	ctx     context.Context
	channel *channel
	rest    []byte
	err     error
}

func (r *channelReader) Read(into []byte) (int, error) {
	for len(r.rest) == 0 && r.err == nil {
		yield()
		if r.rest, r.err = r.channel.receive(r.ctx); r.err != nil {
			r.channel.close()
		}
	}
	n := copy(into, r.rest)
	r.rest = r.rest[n:]
	return n, r.err
}

func (r *channelReader) Close() error {
	r.channel.close()
	return nil
}
