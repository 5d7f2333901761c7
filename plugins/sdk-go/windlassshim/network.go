//go:build wasip1

package windlassshim

// On wasip1, Go's network exists only in memory. Dials to anything but the program's own listeners go to the host.

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	_ "unsafe" // for go:linkname
)

type lookupFunc = func(ctx context.Context, network, host string) ([]net.IPAddr, error)

//go:linkname lookupHook net.testHookLookupIP
var lookupHook func(ctx context.Context, lookup lookupFunc, network, host string) ([]net.IPAddr, error)

//go:linkname dialHook net.testHookDialTCP
var dialHook func(ctx context.Context, network string, local, remote *net.TCPAddr) (*net.TCPConn, error)

// sysDialer has the layout of its namesake in package net.
type sysDialer struct {
	net.Dialer
	network, _ string
	_          func()
}

//go:linkname doDialTCP net.(*sysDialer).doDialTCP
func doDialTCP(dialer *sysDialer, ctx context.Context, local, remote *net.TCPAddr) (*net.TCPConn, error)

func init() { lookupHook, dialHook = lookUp, dial }

// noSideEffects is the key of a context value that lets a rehearsal connect.
type noSideEffects struct{}

// The host judges and resolves the name, so a dial gets a stand-in from the reserved range 240.0.0.0/8.
const standInPrefix = 240

var standIns = struct {
	sync.Mutex
	names   []string
	numbers map[string]int
}{numbers: map[string]int{}}

func lookUp(ctx context.Context, resolve lookupFunc, network, host string) ([]net.IPAddr, error) {
	if host == "localhost" {
		return []net.IPAddr{{IP: net.IPv4(127, 0, 0, 1)}}, nil
	}
	if !strings.HasPrefix(network, "tcp") {
		return resolve(ctx, network, host)
	}
	standIns.Lock()
	defer standIns.Unlock()
	number, known := standIns.numbers[host]
	if !known {
		number = len(standIns.names)
		standIns.names, standIns.numbers[host] = append(standIns.names, host), number
	}
	return []net.IPAddr{{IP: binary.BigEndian.AppendUint32(nil, standInPrefix<<24|uint32(number))}}, nil
}

func nameOf(address net.IP) string {
	standIns.Lock()
	defer standIns.Unlock()
	if v4 := address.To4(); v4 != nil && v4[0] == standInPrefix {
		if number := int(binary.BigEndian.Uint32(v4) << 8 >> 8); number < len(standIns.names) {
			return standIns.names[number]
		}
	}
	if name, ok := namesByAddress.Load(address.String()); ok {
		return name.(string)
	}
	return address.String()
}

func dialInside(ctx context.Context, address net.Addr) (*net.TCPConn, error) {
	return doDialTCP(&sysDialer{network: "tcp"}, ctx, nil, address.(*net.TCPAddr))
}

// listenPrivately keeps clear of 127.0.0.1, where the program may mean a port of the host's machine.
func listenPrivately() (*net.TCPListener, error) {
	return net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 87, 76, 1)})
}

var apiListener = sync.OnceValues(func() (*net.TCPListener, error) {
	listener, err := listenPrivately()
	if err == nil {
		go func() { _ = http.Serve(listener, http.HandlerFunc(serveAPI)) }()
	}
	return listener, err
})

func dial(ctx context.Context, _ string, _, remote *net.TCPAddr) (*net.TCPConn, error) {
	host := nameOf(remote.IP)
	if host == apiHost {
		if remote.Port != 80 {
			return nil, errors.New("a client with a transport of its own needs the configuration from ctrl.GetConfig")
		}
		listener, err := apiListener()
		if err != nil {
			return nil, err
		}
		return dialInside(ctx, listener.Addr())
	}
	if len(remote.IP) == 0 || remote.IP.IsLoopback() || remote.IP.IsUnspecified() {
		if own, err := dialInside(ctx, remote); err == nil {
			return own, nil
		}
	}
	outside := openChannel(func(token uint64) uint32 {
		return hostConnect(token, passOf(ctx), host, uint32(remote.Port), ctx.Value(noSideEffects{}) != nil)
	})
	near, err := bridge(ctx, outside)
	if err != nil {
		outside.close()
	}
	return near, err
}

// bridge joins the channel to one end of a connection in memory, since a dial has to return a real *net.TCPConn.
func bridge(ctx context.Context, outside *channel) (*net.TCPConn, error) {
	if _, err := outside.receive(ctx); err != nil {
		return nil, err
	}
	listener, err := listenPrivately()
	if err != nil {
		return nil, err
	}
	defer func() { _ = listener.Close() }()
	near, err := dialInside(ctx, listener.Addr())
	if err != nil {
		return nil, err
	}
	far, err := listener.AcceptTCP()
	if err != nil {
		return nil, errors.Join(err, near.Close())
	}
	go carry(far, outside)
	return near, nil
}

// carry copies both ways until both have ended.
func carry(far *net.TCPConn, outside *channel) {
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		buffer := make([]byte, 16<<10)
		for {
			n, err := far.Read(buffer)
			if n > 0 && outside.send(buffer[:n]) != nil {
				return
			}
			if err != nil {
				_ = outside.send(nil)
				return
			}
		}
	}()
	for {
		message, err := outside.receive(context.Background())
		if err == nil {
			_, err = far.Write(message)
		}
		if err == io.EOF && far.CloseWrite() == nil {
			<-sent
		}
		if err != nil {
			break
		}
	}
	_ = far.Close()
	outside.close()
}
