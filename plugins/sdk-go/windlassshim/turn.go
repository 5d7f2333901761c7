//go:build wasip1

// Package windlassshim runs an unchanged controller-runtime program as a resident plugin of Windlass.
//
// `windlass build` overlays it on the project, so it may import only what controller-runtime does, and must compile with
// the oldest language version that a supported controller-runtime asks for.
package windlassshim

import (
	"os"
	"runtime"
	"sync"
	"time"
	_ "unsafe" // for go:linkname
)

// Main is the project's main function.
var Main func()

// turnLength is how long other work can keep a webhook from being noticed.
const turnLength = int64(10 * time.Millisecond)

//go:linkname hasRunnable runtime.pollWork
func hasRunnable() bool

//go:linkname nextTimer runtime.timeSleepUntil
func nextTimer() int64

//go:linkname nanotime runtime.nanotime
func nanotime() int64

//go:linkname collectorPhase runtime.gcphase
var collectorPhase uint32

//go:linkname signalLoop os/signal.watchSignalLoop
var signalLoop func()

//go:linkname raise os/signal.process
func raise(os.Signal)

//go:linkname signalQueue runtime.sig
var signalQueue struct {
	_     uintptr
	state uint32
}

func init() {
	// On wasip1 the loop that receives signals spins. Without it, signal.Stop spins until the queue looks idle.
	const receiving = 1
	signalLoop = nil
	signalQueue.state = receiving
}

var (
	turnEnd  int64
	starting sync.Once
)

//go:wasmexport windlass:resident/program@1.0.0#turn
func turn() uint64 {
	starting.Do(func() { go takeOrders() })
	turnEnd = nanotime() + turnLength
	for {
		for token := hostNextReady(); token != 0; token = hostNextReady() {
			ring(token)
		}
		runtime.Gosched()
		now := nanotime()
		switch {
		case hasRunnable() && now < turnEnd:
		case hasRunnable():
			return 0
		case collectorPhase != 0:
			// The collector's worker runs only when the scheduler does.
			return uint64(time.Millisecond)
		default:
			return uint64(max(nextTimer()-now, 0))
		}
	}
}

// yield is for loops that may never block. Nothing preempts a goroutine here.
func yield() {
	if nanotime() > turnEnd {
		runtime.Gosched()
	}
}

// A bell rings when the host has news for its token.
type bell struct{ token uint64 }

var bells = struct {
	sync.Mutex
	last uint64
	all  map[uint64]chan struct{}
}{all: map[uint64]chan struct{}{}}

func newBell() bell {
	bells.Lock()
	defer bells.Unlock()
	bells.last++
	bells.all[bells.last] = make(chan struct{})
	return bell{bells.last}
}

// next is closed at the next ring. Take it before looking, so that no ring falls between the look and the wait.
func (b bell) next() <-chan struct{} {
	bells.Lock()
	defer bells.Unlock()
	return bells.all[b.token]
}

func ring(token uint64) {
	bells.Lock()
	defer bells.Unlock()
	if rung, ok := bells.all[token]; ok {
		close(rung)
		bells.all[token] = make(chan struct{})
	}
}

// remove wakes whoever waits.
func (b bell) remove() {
	bells.Lock()
	defer bells.Unlock()
	if rung, ok := bells.all[b.token]; ok {
		close(rung)
		delete(bells.all, b.token)
	}
}
