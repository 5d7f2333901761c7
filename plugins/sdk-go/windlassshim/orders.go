//go:build wasip1

package windlassshim

import (
	"context"
	"encoding/json"
	"net/http"
	"os"
	"syscall"
	"time"
)

const (
	// orderTimeout is the longest that the API server waits for a webhook.
	orderTimeout = 30 * time.Second
	// passTimeout is how long the passes under way may take to end. The host waits a little longer.
	passTimeout = 8 * time.Second
)

var servingSince time.Time

type order struct {
	ID     uint64
	Kind   string
	Target string
	body   []byte
}

// handover goes from one instance to the next, whose shim may be of another release.
type handover struct {
	Owed map[string][]string `json:"owed"`
}

func takeOrders() {
	orders := openChannel(hostOrders)
	for {
		var next order
		head, err := orders.receive(context.Background())
		if err == nil {
			err = json.Unmarshal(head, &next)
		}
		if err == nil {
			next.body, err = orders.receive(context.Background())
		}
		if err != nil {
			panic(err)
		}
		go next.carryOut()
	}
}

func (o order) answer(status int, body []byte) { hostAnswer(o.ID, uint32(status), lent(body)) }

func (o order) answerWith(value any, err error) {
	var text []byte
	if err == nil {
		text, err = json.Marshal(value)
	}
	if err != nil {
		o.answer(http.StatusInternalServerError, []byte(err.Error()))
		return
	}
	o.answer(http.StatusOK, text)
}

func (o order) carryOut() {
	ctx, cancel := context.WithTimeout(context.Background(), orderTimeout)
	defer cancel()
	switch o.Kind {
	case "start":
		go func() {
			Main()
			os.Exit(0)
		}()
		<-serving.reached
		servingSince = time.Now()
		o.answerWith(nil, nil)
	case "stand-by":
		standingBy.reach()
		o.answerWith(nil, nil)
	case "lead":
		// The first leader inherits nothing.
		var left handover
		_ = json.Unmarshal(o.body, &left)
		inherited = left.Owed
		standingBy.reach()
		leading.reach()
		o.answerWith(nil, nil)
	case "rehearse":
		var asked struct{ Only []string }
		if err := json.Unmarshal(o.body, &asked); err != nil {
			o.answerWith(nil, err)
			return
		}
		skipped, err := rehearse(asked.Only)
		o.answerWith(map[string][]string{"skipped": append([]string{}, skipped...)}, err)
	case "webhook":
		busy.Add(1)
		defer busy.Add(-1)
		o.answer(serveWebhook(ctx, o.Target, o.body))
	case "health":
		live, ready := failedCheck(ctx, &liveChecks, "/healthz"), failedCheck(ctx, &readyChecks, "/readyz")
		o.answerWith(map[string]string{"notLive": live, "notReady": ready}, nil)
	case "metrics":
		o.answerWith(gatherMetrics(), nil)
	case "stop":
		o.answerWith(handover{Owed: finishPasses()}, nil)
		raise(syscall.SIGTERM)
		terminating.reach()
	default:
		o.answer(http.StatusNotImplemented, []byte("this plugin does not know the order "+o.Kind+"; build it again"))
	}
}

// finishPasses returns the requests that the next instance has to take over. Its watches would miss those of objects
// that have gone.
func finishPasses() map[string][]string {
	puttingOff.Store(true)
	for _, c := range allControllers() {
		go c.drain()
	}
	ctx, cancel := context.WithTimeout(context.Background(), passTimeout)
	defer cancel()
	settle(ctx, func() bool { return true })
	owed := map[string][]string{}
	for _, c := range allControllers() {
		owed[c.name] = append(owed[c.name], c.owedKeys()...)
		if !c.isStarted() {
			owed[c.name] = append(owed[c.name], inherited[c.name]...)
		}
	}
	return owed
}
