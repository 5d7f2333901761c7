//go:build wasip1

package windlassshim

// The imports of wit/resident/resident.wit, lowered by hand as the canonical ABI prescribes.

import (
	"errors"
	"runtime"
	"sync"
	"unsafe"
)

//go:wasmimport windlass:resident/io@1.0.0 next-ready
func hostNextReady() uint64

//go:wasmimport windlass:resident/io@1.0.0 request
func hostRequest(token, pass uint64, method, path string, headers unsafe.Pointer, count uint32, body string) uint32

//go:wasmimport windlass:resident/io@1.0.0 connect
func hostConnect(token, pass uint64, host string, port uint32, noSideEffects bool) uint32

//go:wasmimport windlass:resident/io@1.0.0 look-up
func hostLookUp(token uint64, name string) uint32

//go:wasmimport windlass:resident/io@1.0.0 [method]channel.peek
func hostPeek(channel uint32, result unsafe.Pointer)

//go:wasmimport windlass:resident/io@1.0.0 [method]channel.receive
func hostReceive(channel uint32, result unsafe.Pointer)

//go:wasmimport windlass:resident/io@1.0.0 [method]channel.send
func hostSend(channel uint32, message string) bool

//go:wasmimport windlass:resident/io@1.0.0 [resource-drop]channel
func hostDropChannel(channel uint32)

//go:wasmimport windlass:resident/cache@1.0.0 [constructor]collection
func hostOpenCollection(token uint64, selection string) uint32

//go:wasmimport windlass:resident/cache@1.0.0 [method]collection.status
func hostStatus(collection uint32, result unsafe.Pointer)

//go:wasmimport windlass:resident/cache@1.0.0 [method]collection.get
func hostGet(collection uint32, pass uint64, namespace, name string, result unsafe.Pointer)

//go:wasmimport windlass:resident/cache@1.0.0 [method]collection.list
func hostList(collection uint32, pass uint64, namespace, labels string, result unsafe.Pointer)

//go:wasmimport windlass:resident/cache@1.0.0 [method]collection.follow
func hostFollow(collection uint32, token uint64, result unsafe.Pointer)

//go:wasmimport windlass:resident/cache@1.0.0 [resource-drop]collection
func hostDropCollection(collection uint32)

//go:wasmimport windlass:resident/cache@1.0.0 [method]changes.next
func hostNext(changes uint32, result unsafe.Pointer)

//go:wasmimport windlass:resident/cache@1.0.0 [method]changes.initial
func hostInitial(changes uint32) uint32

//go:wasmimport windlass:resident/cache@1.0.0 [resource-drop]changes
func hostDropChanges(changes uint32)

//go:wasmimport windlass:resident/cache@1.0.0 text
func hostText(stamp uint64, result unsafe.Pointer)

//go:wasmimport windlass:resident/work@1.0.0 orders
func hostOrders(token uint64) uint32

//go:wasmimport windlass:resident/work@1.0.0 answer
func hostAnswer(id uint64, status uint32, body string)

//go:wasmimport windlass:resident/work@1.0.0 begin-pass
func hostBeginPass(controller, key string) uint64

//go:wasmimport windlass:resident/work@1.0.0 end-pass
func hostEndPass(pass uint64, outcome string) bool

var (
	// abi guards `returned` and `landing`. The collector may deschedule a goroutine at any call.
	abi      sync.Mutex
	returned struct {
		_     [0]uint64
		words [10]uint32
	}
	// landing is where the host puts a string or a list.
	landing unsafe.Pointer
	small   [4 << 10]byte
	// early holds the stack and the state of the preview 1 adapter, which asks for them before Go has a heap.
	early     [3 << 16]byte
	earlyUsed uintptr
)

func init() { landing = unsafe.Pointer(&small) }

// realloc must not allocate: the collector reads the clock, and a component may call no import from here.
//
//go:wasmexport cabi_realloc
//go:nosplit
func realloc(_ unsafe.Pointer, _, align, size uint32) unsafe.Pointer {
	if landing != nil {
		return landing
	}
	padding := -(uintptr(unsafe.Pointer(&early)) + earlyUsed) & uintptr(align-1)
	start := earlyUsed + padding
	earlyUsed = start + uintptr(size)
	return unsafe.Pointer(&early[start])
}

func result() unsafe.Pointer { return unsafe.Pointer(&returned) }

// tag is the case of the variant, option or result that was returned.
func tag() uint8 { return uint8(returned.words[0]) }

// returnedError copies the string whose pointer is in that word.
func returnedError(word int) error { return errors.New(string(small[:returned.words[word+1]])) }

// state is one state of one object. The zero value stands for none.
type state struct {
	stamp uint64
	bytes uint32
}

func returnedState(word int) state {
	return state{uint64(returned.words[word]) | uint64(returned.words[word+1])<<32, returned.words[word+2]}
}

// fetch makes a call that returns a list of this many bytes. The caller holds `abi`.
func fetch(size uint32, call func()) []byte {
	bytes := make([]byte, size)
	if size > 0 {
		landing = unsafe.Pointer(&bytes[0])
	}
	call()
	landing = unsafe.Pointer(&small)
	return bytes
}

// lent is the bytes as a string for the length of one call. Go lowers both alike, but passes only strings.
func lent(bytes []byte) string { return unsafe.String(unsafe.SliceData(bytes), len(bytes)) }

// startRequest takes the headers as names and values in turn.
func startRequest(token, pass uint64, method, path string, headers []string, body []byte) uint32 {
	// Pinning puts the buffer on the heap, where its address stays valid when the stack moves.
	text := make([]byte, 0, 256)
	for _, part := range headers {
		text = append(text, part...)
	}
	pinned := new(runtime.Pinner)
	defer pinned.Unpin()
	pinned.Pin(unsafe.SliceData(text))
	lowered := make([]uint32, 0, 2*len(headers)+1)
	at := uint32(uintptr(unsafe.Pointer(unsafe.SliceData(text))))
	for _, part := range headers {
		lowered = append(lowered, at, uint32(len(part)))
		at += uint32(len(part))
	}
	return hostRequest(token, pass, method, path, unsafe.Pointer(unsafe.SliceData(lowered)), uint32(len(headers)/2), lent(body))
}
